"""An object store in a dict, as `pyarrow.fs` shows one. A test can act before or after any request."""

import io
import itertools
from types import SimpleNamespace

from pyarrow import fs


class MemoryStore:
    type_name = "s3"

    def __init__(self):
        self.objects = {}  # their content, time and version
        self.now = 0
        self.around = lambda name, request: request()
        self._versions = itertools.count()

    def __getattr__(self, name):
        request = object.__getattribute__(self, "_" + name)
        return lambda *arguments: self.around(name, lambda: request(*arguments))

    def open_output_stream(self, path, compression):
        stream = io.BytesIO()
        return _Closing(stream, lambda: self.put(path, stream.getvalue()))

    def _put(self, path, content):
        self.objects[path] = content, self.now, next(self._versions)

    def _get(self, path):
        if path not in self.objects:
            raise FileNotFoundError(path)
        return self.objects[path]

    def _info(self, path):
        if path in self.objects:
            content, time, _ = self.objects[path]
            return fs.FileInfo(path, fs.FileType.File, size=len(content), mtime_ns=time * 10**9)
        is_folder = "/" not in path or self._under(path)
        return fs.FileInfo(path, fs.FileType.Directory if is_folder else fs.FileType.NotFound)

    def _under(self, folder):
        return [path for path in self.objects if path.startswith(folder + "/")]

    def _get_file_info(self, wanted):
        if isinstance(wanted, str):
            return self._info(wanted)
        depth = None if wanted.recursive else wanted.base_dir.count("/") + 2
        paths = {"/".join(path.split("/")[:depth]) for path in self._under(wanted.base_dir)}
        return list(map(self._info, sorted(paths)))

    def _open_input_file(self, path):
        content, _, version = self._get(path)
        file = SimpleNamespace(size=lambda: len(content), metadata=lambda: version)
        file.read_at = lambda size, offset: self.get(path)[0][offset : min(len(content), offset + size)]
        file.read = lambda: file.read_at(len(content), 0)
        return _Closing(file, lambda: None)

    def _copy_file(self, source, destination):
        self._put(destination, self._get(source)[0])

    def _delete_file(self, path):
        self._get(path)
        del self.objects[path]

    def _delete_dir(self, folder):
        for path in self._under(folder):
            del self.objects[path]


class _Closing:
    def __init__(self, file, close):
        self._file, self._close = file, close

    def __getattr__(self, name):
        return getattr(self._file, name)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._close()
