"""Every later release must open what this one writes. The package's docstring gives the format.

So a name in a file never changes its meaning: what is new gets a new name and a higher `VERSION`, and a header of
a lower one is rewritten here.
"""

from leafbound import __version__
from leafbound.archive.container import blaming, require
from leafbound.files.atomic import StrPath
from leafbound.learners.part import Record

VERSION = 2
STAMP = {"version": VERSION, "written_by": __version__}


def check_version(header: Record, path: StrPath) -> None:
    with blaming(f"{path} is damaged"):
        version = header["version"]
        require(type(version) is int and version >= 1, "it has no format version")
    if version > VERSION:
        raise ValueError(
            f"{path} is in model format {version}, and leafbound {__version__} reads formats up to {VERSION}. "
            "Upgrade leafbound."
        )


def upgraded(header: Record) -> Record:
    """A model file's header as this version would have it."""
    return _from_version_1(header) if header["version"] == 1 else header


def _from_version_1(header: Record) -> Record:
    """It has no settings. Its parameters may have changed since the fit, so its plan and statements overrule them."""
    asked, plan, blend = header["parameters"], header["plan"], header["blend"] or {"shares": [1.0]}
    partition, (smoothness, noise) = asked.get("partition", "auto"), header["statements"] or (None, None)
    in_use = partition == "auto" or (isinstance(partition, dict) and plan["partition"] in partition)
    settings = {
        "n_estimators": 1,  # The forest has the number.
        "min_samples_leaf": "auto" if asked["min_samples_leaf"] == "auto" else plan["occupancy"],
        "max_samples": None if asked["max_samples"] is None else plan["share"],
        "max_features": float(plan["feature_share"]),
        "partition": partition if in_use else plan["partition"],
        "max_diameter": plan["max_diameter"],
        "smoothness": smoothness,
        "noise": noise,
        "domain": asked.get("domain") if plan["has_domain"] else None,
        "link": "auto" if header["estimator"] == "boosted" else "identity",
    }
    shares = zip(("plain", "local_linear", "honest_chains"), blend["shares"], strict=False)
    return header | {
        "settings": settings,
        "link": "identity",
        "rate": False,
        "sample": header["sample"] | {"repeats": False},
        "outside": {"best": None, "fall": None, "forward": None},
        "timeline": None,
        "rows": True,
        "parts": [blend | {"tag": tag, "share": share} for tag, share in shares if share],
    }
