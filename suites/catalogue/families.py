"""Which optimizers are one algorithm under several names: the rows of the report's matrix."""

_SPELLINGS = {
    "SGD": "SGD GradientDescent Momentum KerasMomentum",
    "Proximal": "ProximalGradientDescent ProximalAdagrad AdagradDA",
    "Adagrad": "Adagrad AdagradV2",
    "Adadelta": "Adadelta",
    "RMSprop": "RMSprop CenteredRMSProp",
    "Adam": "Adam AdamW AdamWithAmsgrad",
    "Adamax": "Adamax",
    "Nadam": "Nadam",
    "FTRL": "Ftrl FtrlV2",
    "Sign": "AddSign PowerSign",
}
_FAMILIES = {name.lower(): family for family, names in _SPELLINGS.items() for name in names.split()}


def family_of(name: str) -> str:
    """A name that is not listed is a family of its own."""
    return _FAMILIES.get(name.lower(), name)
