import pytest
from faulty_engine import FaultyEngine
from gateway_client import ADMIN_TOKEN, Gateway


@pytest.fixture
def engine():
    made = []

    def make(*arguments, **options):
        made.append(FaultyEngine(*arguments, **options))
        return made[-1]

    yield make
    for one in made:
        one.release.set()
        one.kill()


@pytest.fixture
def serve(engine, tokenyard, tmp_path):
    """Starts a gateway before these engines, with the admin API on and quick health checks."""
    made = []

    def start(engines, *flags, tls=None, env=None):
        service = tokenyard.start(
            "serve --port 0 --health-interval 0.05 --drain-timeout 5",
            *[f"--backend {getattr(one, 'url', one)}" for one in engines],
            *flags,
            env={"TOKENYARD_ADMIN_TOKEN": ADMIN_TOKEN, "XDG_STATE_HOME": str(tmp_path)}
            | (env or {}),
        )
        made.append(Gateway(service, tls))
        return made[-1]

    yield start
    for gateway in made:
        gateway.close()
