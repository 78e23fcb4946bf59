import pytest
from protolvq.workflows.intake import read_training
from protolvq_service.schemas.requests import TrainRequest


@pytest.fixture
def read(tmp_path):
    def prepared(options=None, **contents):
        files = {}
        for name, content in contents.items():
            files[name] = path = tmp_path / name
            if callable(content):
                content(path)
            else:
                path.write_bytes(
                    content.encode() if isinstance(content, str) else content
                )
        return read_training(
            TrainRequest(**{"positive_class": "case"} | (options or {})), files
        )

    return prepared
