import os
from pathlib import Path

# Other projects' schemas, and recordings of their servers. A clone does not include them.
REFERENCE = Path(os.environ.get("TEST_REFERENCE_DIR") or Path(__file__).parents[2] / "shared")
