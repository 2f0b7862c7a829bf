from configparser import ConfigParser
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_package_is_distributed():
    config = ConfigParser()
    config.read(ROOT / "setup.cfg")
    packages = {
        ".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("nlpkit/**/*.py")
    }
    assert packages - set(config["options"]["packages"].split()) == set()
