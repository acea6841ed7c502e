"""Write 9de9fa6-studio.tar.xz: the folder that that release's studio leaves. Run it as remake.py is run."""

import tarfile
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import httpx
import soundfile
from fastapi.testclient import TestClient

from intempo.app.studio.server import studio_app
from intempo.app.studio.workspace import Workspace
from intempo.data_contracts.manifest import FORMAT_VERSION

HERE = Path(__file__).resolve().parent


def use_the_studio():
    workspace = Workspace(Path("studio"), None, "model", "midi-model", None, [], None, 1)
    client = TestClient(studio_app(workspace), "http://127.0.0.1")

    def send(address, upload=None, **fields):
        time.sleep(1)  # its names tell the time to the second
        response = client.post(address, data=fields, files=upload and {"upload": (upload, Path(upload).read_bytes())})
        return httpx.URL(str(response.url)).params.get("piece")

    samples, rate = soundfile.read("music/starter-00000.flac")
    soundfile.write("song.flac", samples[: 2 * rate], rate)
    Path("junk.mp3").write_text("junk")
    assert send("/make", action="new", prompt="A waltz. 140 BPM, Gm7 C7", duration="2", seed="1")
    assert send("/make", "song.flac", action="repaint", prompt="Brighter", start="1", end="2", seed="2")
    assert not send("/make", "junk.mp3", action="repaint", start="1", end="2")  # it kept the file all the same
    piece = send("/midi", action="new", prompt="Sad piano", duration="1", seed="3")
    assert send("/midi", action="accompany", piece=piece, prompt="Add a bass", seed="4")


if __name__ == "__main__":
    assert FORMAT_VERSION == 1, "this is not the release"
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        with tarfile.open(HERE / "9de9fa6.tar.xz") as archive:
            archive.extractall(filter="data")
        use_the_studio()
        with tarfile.open(HERE / "9de9fa6-studio.tar.xz", "w:xz") as archive:
            archive.add(
                "studio", filter=lambda member: member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)
            )
