import pytest

from benchmarks import inputs


def pytest_addoption(parser):
    parser.addoption("--data", help="As for fastfsl.load. The bundled data if left out.")
    parser.addoption("--device", default="cpu")


@pytest.fixture(scope="session")
def data(request):
    return inputs.dataset(request.config.getoption("--data"))


@pytest.fixture
def device(request):
    return request.config.getoption("--device")
