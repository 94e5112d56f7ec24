"""A simulated miniature of ds000117: its layout, channels and triggers, on a loopback server."""

import hashlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import mne
import numpy as np

from mne_eap.simulation.faces import dipole_fields, make_info
from mne_eap.simulation.trials import bell

SFREQ = 1100
TRIGGERS = [5, 6, 7, 13, 14, 15, 17, 18, 19]
BADS = {(1, 2): ["EEG009"], (2, 1): ["EEG004", "EEG070"]}
FIRST_SAMPLE = 248_600
PATH = (
    "derivatives/meg_derivatives/sub-{0:02d}/ses-meg/meg/"
    "sub-{0:02d}_ses-meg_task-facerecognition_run-{1:02d}_proc-sss_meg.fif"
)


class Miniature(NamedTuple):
    root: object
    triggers: dict  # of each (subject, run)
    effect: mne.Evoked  # faces minus scrambled, at its peak


def make_sensors():
    """All 306 MEG channels, 74 that are typed as EEG, and some of the rest."""
    head, meg = make_info(SFREQ), mne.channels.read_meg_canonical_info("neuromag")
    names = [name.replace(" ", "") for name in meg.ch_names]
    names += [f"EEG{k:03d}" for k in range(1, 75)] + ["STI101", "STI201", "MISC201"]
    kinds = meg.get_channel_types() + ["eeg"] * 74 + ["stim", "stim", "misc"]
    info = mne.create_info(names, SFREQ, kinds)
    info.set_montage(head.get_montage(), on_missing="ignore")
    for channel, sensor in zip(info["chs"], meg["chs"], strict=False):
        channel.update(loc=sensor["loc"], coil_type=sensor["coil_type"])
    info["dev_head_t"], info["description"] = head["dev_head_t"], "Simulated data"
    places = np.array([[0.0, -0.058, 0.005], [0.042, -0.040, -0.005]])
    fields = 60e-9 * dipole_fields(head, places, np.array([[0, -0.5, 1], [-0.5, 0.1, 1]]))
    rows = [names.index(name.replace(" ", "")) for name in head.ch_names]
    return info, rows, fields


def make_run(info, rows, fields, bads, n_repeats, rng):
    triggers = rng.permutation(TRIGGERS * n_repeats)
    onsets = 2000 + 1000 * np.arange(len(triggers)) + rng.integers(100, size=len(triggers))
    times = np.arange(onsets[-1] + 2500) / SFREQ
    kinds, row = np.array(info.get_channel_types()), info.ch_names.index
    eeg, data = kinds == "eeg", np.zeros((info["nchan"], len(times)))
    sizes = np.where(eeg[rows], 3e-6, 1e-13)[:, None]
    data[rows] = sizes * (rng.standard_normal((len(rows), len(times))) + 30)
    data[rows] += 10 * sizes * rng.standard_normal(sizes.shape) * np.sin(2 * np.pi * 100 * times)
    data[eeg] += 1e-4 * rng.standard_normal(len(times))  # the reference on the nose
    for name in ["EEG061", "EEG062", "EEG063", "EEG064", *bads]:
        data[row(name)] += 1e-2 * rng.standard_normal(len(times))

    stim = data[row("STI101")]
    for trial, (onset, trigger) in enumerate(zip(onsets, triggers, strict=True)):
        since_picture = times - onset / SFREQ - 0.0345
        data[rows] += np.outer(fields[:, 0], bell(since_picture, 0.105, 0.014))
        data[rows] += np.outer(fields[:, 1], bell(since_picture, 0.168, 0.012)) * (trigger < 17)
        stim[onset : onset + 22] = trigger
        # A button that is down before, from the middle of, until the middle of, or after it.
        start, stop = [(-50, 60), (10, 90), (-80, 10), (400, 480)][trial % 4]
        stim[onset + start : onset + stop] += [256, 4096, 4352][trial % 3]
        stim[onset + 600 : onset + 602] = 5  # a glitch
    return mne.io.RawArray(data, info, FIRST_SAMPLE).set_meas_date(1_239_000_000), triggers


def write_miniature(root, subjects=(1, 2), runs=(1, 2), n_repeats=2):
    """Write the runs, with ``n_repeats`` of each trigger, and their catalogue as table.csv."""
    info, rows, fields = make_sensors()
    lines, triggers = ["subject,run,size,md5,version,bads"], {}
    for key in ((subject, run) for subject in subjects for run in runs):
        bads, file = BADS.get(key, []), root / PATH.format(*key)
        raw, triggers[key] = make_run(
            info, rows, fields, bads, n_repeats, np.random.default_rng(key)
        )
        file.parent.mkdir(parents=True, exist_ok=True)
        raw.save(file)
        md5 = hashlib.md5(file.read_bytes()).hexdigest()
        lines.append(f"{key[0]},{key[1]},{file.stat().st_size},{md5},v.{md5[:4]},{' '.join(bads)}")
    (root / "table.csv").write_text("\n".join(lines))
    names = [info.ch_names[row] for row in rows]
    effect = mne.EvokedArray(fields[:, 1:], mne.pick_info(info, rows)).reorder_channels(names)
    return Miniature(root, triggers, effect)


class Server(ThreadingHTTPServer):
    """Serves ``root`` as S3 does. ``faults`` maps a file name's part to its next faults."""

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), Handler)
        self.root, self.requests, self.faults = root, [], {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        path, _, version = self.path.removeprefix("/ds000117/").partition("?versionId=v.")
        body = (self.server.root / path).read_bytes()
        if version != hashlib.md5(body).hexdigest()[:4]:
            return self.send_error(404)
        faults = next((own for part, own in self.server.faults.items() if part in path), [])
        fault = faults.pop(0) if faults else None
        if fault == "busy":
            return self.send_error(503)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write({None: body, "corrupt": body[:-1] + b"?", "cut": body[:3_000_000]}[fault])

    def log_message(self, *_):
        pass
