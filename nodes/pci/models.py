from django.db import models

from nodes.models import Node
from nodes.pci import names

BRIDGES = "06"
GPU_CLASSES = {"10de": ("03",), "1002": ("03", "12"), "8086": ("038",)}  # not the BMC's VGA chip


class Device(models.Model):
    class Function(models.TextChoices):
        NONE = "none", "No"
        PHYSICAL = "pf", "Physical function"
        VIRTUAL = "vf", "Virtual function"

    node = models.ForeignKey(Node, models.CASCADE, related_name="pci_devices")
    address = models.CharField(max_length=16)
    vendor = models.CharField(max_length=4)
    product = models.CharField(max_length=4)
    device_class = models.CharField("class", max_length=4, blank=True)
    name = models.CharField(max_length=200, blank=True, help_text="As lspci printed it.")
    iommu_group = models.PositiveIntegerField("IOMMU group", null=True, blank=True)
    numa_node = models.PositiveIntegerField("NUMA node", null=True, blank=True)
    sriov = models.CharField("SR-IOV", max_length=4, choices=Function, blank=True)
    driver = models.CharField(max_length=64, blank=True)
    passthrough = models.BooleanField(default=False, db_index=True)

    class Meta:
        verbose_name = "PCI device"
        constraints = [models.UniqueConstraint(fields=["node", "address"], name="one_device_an_address")]

    def __str__(self) -> str:
        return f"{self.address} {self.title}"

    @property
    def title(self) -> str:
        return names.device_name(self.vendor, self.product, self.name)

    @property
    def class_name(self) -> str:
        return names.class_name(self.device_class)

    @property
    def is_gpu(self) -> bool:
        """Virtual functions don't count: each is a slice of a GPU that is already counted."""
        if self.sriov == self.Function.VIRTUAL:
            return False
        if not self.device_class:  # a card's other functions are its audio and USB
            return self.vendor in ("10de", "1002") and self.address.endswith(".0")
        return self.device_class.startswith(GPU_CLASSES.get(self.vendor, ()))
