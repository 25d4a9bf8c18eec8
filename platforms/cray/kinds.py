from core.kinds import kinds
from platforms.cray import adoption, platform, survey, target  # noqa: F401  (they register)

kinds["pool"].admin_fields += ("tapms_object", "plain_group")
