"""An S3 server on loopback."""

import json
import logging
import os

import pytest


@pytest.fixture(scope="module")
def s3_server():
    from moto.server import ThreadedMotoServer
    from pyarrow import fs

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    endpoint = f"127.0.0.1:{moto.get_host_and_port()[1]}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.delenv("AWS_SESSION_TOKEN", raising=False)
        for name in "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3":
            patch.setenv(name, f"http://{endpoint}")
        for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
            patch.setenv(name, "dummy")
        patch.setenv("AWS_REGION", "us-east-1")
        yield fs.S3FileSystem(
            endpoint_override=endpoint, scheme="http", region="us-east-1", allow_bucket_creation=True
        )
    moto.stop()


class Bucket:
    def __init__(self, server):
        self._server, self.name = server, f"bucket-{os.urandom(4).hex()}"
        server.create_dir(self.name)

    def __truediv__(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, text):
        with self._server.open_output_stream(f"{self.name}/{key}", compression=None) as file:
            file.write(text.encode())

    def get(self, key):
        return self._server.open_input_stream(f"{self.name}/{key}").read().decode()

    def delete(self, key):
        self._server.delete_file(f"{self.name}/{key}")

    def objects(self):
        from pyarrow import fs

        found = self._server.get_file_info(fs.FileSelector(self.name, recursive=True))
        return sorted(info.path.partition("/")[2] for info in found if info.is_file)

    def holds_only(self, dataset):
        parts = json.loads(self.get(f"{dataset}/_SUCCESS"))["parts"]
        return self.objects() == sorted(f"{dataset}/{name}" for name in ["_SUCCESS", *parts])


@pytest.fixture
def bucket(s3_server):
    return Bucket(s3_server)
