"""A loader for media.txt. Each of its parts needs something that is no Python package."""

import getpass
import hashlib
import io
import mimetypes
import tempfile
import wave


def tone():
    data = io.BytesIO()
    with wave.open(data, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(n * 7 % 256 for n in range(16000)))
    return data.getvalue()


def sound():
    import librosa
    import pydub

    with tempfile.NamedTemporaryFile(suffix=".flac") as file:
        pydub.AudioSegment.from_wav(io.BytesIO(tone())).export(file.name, format="flac")
        return mimetypes.guess_type(file.name)[0], librosa.load(file.name, sr=None)[0].tobytes()


def picture():
    import cv2
    import magic
    import numpy
    import pyvips

    png = cv2.imencode(".png", numpy.arange(4096, dtype="uint8").reshape(64, 64))[1].tobytes()
    return magic.from_buffer(png, mime=True), bytes(pyvips.Image.new_from_buffer(png, "").invert().write_to_memory())


def text():
    import datasets
    import git
    from nltk.corpus import stopwords

    words = stopwords.words("english")
    rows = datasets.Dataset.from_generator(lambda: ({"word": word} for word in words))
    return git.Git().version_info[0], list(rows["word"])


def ranks():
    from mpi4py import MPI

    return MPI.COMM_WORLD.allreduce(3)


def batches():
    assert getpass.getuser()
    yield [hashlib.sha256(repr(part()).encode()).hexdigest()[:12] for part in (sound, picture, text, ranks)]
