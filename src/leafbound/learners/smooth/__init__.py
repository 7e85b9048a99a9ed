"""The smooth part: an additive model plus a kernel ridge under a learned metric."""
