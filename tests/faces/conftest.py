import shutil

import pillow_heif
import pytest

from hybridcc.faces import FaceRecognizer
from hybridcc.faces.scans.synthetic import write_person
from support import photo, succeeds

pillow_heif.register_heif_opener()  # Tests write HEIC files.


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    """Twenty synthetic people and ten strangers, with the database faces.hcc."""
    folder = tmp_path_factory.mktemp("scans")
    for person in range(30):
        write_person(folder, person, enrolled=person < 20, probes=2)
    FaceRecognizer().enroll(folder / "gallery").save(folder / "faces.hcc")
    return folder


@pytest.fixture
def database(scans, tmp_path):
    return shutil.copy(scans / "faces.hcc", tmp_path / "faces.hcc")


@pytest.fixture(scope="session")
def album(tmp_path_factory):
    """Eighteen synthetic people and six strangers, with the database faces.hcc."""
    folder = tmp_path_factory.mktemp("album")
    for person in range(24):
        for take in range(3):
            part = "strangers" if person >= 18 else "probes" if take == 2 else "gallery"
            (own := folder / part / f"Zoë {person}").mkdir(parents=True, exist_ok=True)
            photo(person, take).save(own / f"{take}.png")
    succeeds("faces", "enroll", folder / "gallery", "-o", folder / "faces.hcc")
    return folder
