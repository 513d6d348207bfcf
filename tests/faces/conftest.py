import shutil

import pytest

from hybridcc.faces import FaceRecognizer
from hybridcc.faces.scans.synthetic import write_person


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
