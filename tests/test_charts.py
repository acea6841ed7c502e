"""Charts, written out in the ways that people write them, are read back as the same song."""

from contextlib import suppress
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from intempo.data_contracts.augmentation import Augmentation
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.keys import KEYS
from intempo.data_contracts.prompts.request import read_request
from intempo.data_contracts.prompts.stated import read_controls, restate
from intempo.data_contracts.signatures import Signature

ROOTS = ["A", "Bb", "B", "C", "C#", "D", "E♭", "E", "F", "F♯", "G", "Ab"]
SUFFIXES = [*[""] * 8, *["m"] * 4, "7", "m7", "maj7", "-7", "Δ7", "6/9", "m(add9)", "sus", "7sus4", "ø", "°7", "+", "5"]
SUFFIXES += ["13b9", "maj7#11", "7(b9,#11)", "7alt", "m(maj7)", "dim", "min7", "M7", "m7b5", "add9", "m11"]
NAMES = ["Intro", "Verse", "Verse 2", "Pre-chorus", "Chorus", "Bridge", "Solo", "Outro"]
WORDS = ["", "", "just piano", "full band", "a soft guitar and strings", "drums come in"]


def symbol(rng):
    return rng.choice(ROOTS) + rng.choice(SUFFIXES) + (f"/{rng.choice(ROOTS)}" if rng.random() < 0.15 else "")


def sounding(bars):
    """Return the chord on each twelfth of each bar, which is the same however a bar is written."""
    return [[bar[part * len(bar) // 12] for part in range(12)] for bar in bars]


def phrase(rng, beats):
    """Return a line of a chart, and its bars as they are played."""
    if rng.random() < 0.35:
        symbols = [symbol(rng) for _ in range(rng.randint(2, 6))]
        text, bars = rng.choice([" ", "  ", ", ", " - ", " / ", " → "]).join(symbols), [[each] for each in symbols]
    else:
        cells, bars = [], []
        for _ in range(rng.randint(2, 5)):
            kind, one, other = rng.random(), symbol(rng), symbol(rng)
            if kind < 0.15 and bars:
                cell, bar = "%", bars[-1]
            elif kind < 0.25:
                cell, bar = "N.C.", [None]
            elif kind < 0.45:
                cell, bar = f"{one} {other}", [one, other]
            elif kind < 0.6:
                cell, bar = f"{one} {(rng.choice('/.') + ' ') * (beats - 2)}{other}", [one] * (beats - 1) + [other]
            else:
                cell, bar = one, [one]
            cells.append(cell)
            bars.append(bar)
        text = rng.choice([" | ", "|", "\t| "]).join(cells)
        if rng.random() < 0.25:
            return f"|: {text} :|", bars * 2
        text = f"| {text} {rng.choice(['|', '||'])}"
    times = rng.choice([1, 1, 1, 2, 3])
    return text + rng.choice([" x{}", " (x{})", " {}x", " ×{}"]).format(times) * (times > 1), bars * times


def song(rng):
    """Return a chart's text, its tempo, key and signature, and each section's name, length, bars, repeats and words."""
    bpm, key, signature = rng.randint(50, 200), rng.choice(KEYS), Signature.parse(rng.choice(["3/4", "4/4", "12/8"]))
    is_one_line = rng.random() < 0.4
    header = ["Rock in {1} at {0} BPM in {2}.", "{1}, {0}bpm, {2}."]
    header += ["Title: A Day\nTempo: {0}\nKey: {1}\nTime: {2}", "{{tempo: {0}}}\n{{key: {1}}}\n{{time: {2}}}"] * (
        not is_one_line
    )
    blocks, sections = [rng.choice(header).format(bpm, key, signature)], []
    for name in rng.sample(NAMES, rng.randint(1, 5)):
        lines = [phrase(rng, signature.beats) for _ in range(1 if is_one_line else rng.randint(1, 3))]
        bars = [[each and Chord.parse(each) for each in bar] for _, played in lines for bar in played]
        count, repeats, words = rng.choice([None, len(bars), 2 * len(bars)]), rng.choice([1, 1, 2]), rng.choice(WORDS)
        asides = ", ".join(filter(None, [count and f"{count} bars", f"x{repeats}" * (repeats > 1), words]))
        chart = "\n".join(text for text, _ in lines)
        if is_one_line:
            titles = [f"{name} ({asides}):", f"{name}: {asides};"] if asides else [f"{name}:"]
            layouts = [f"{title} {chart}." for title in titles]
        else:
            titles = [f"[{name}]", f"{name}:", name.upper(), f"## {name}", f"**{name}:**"]
            layouts = [f"{title}{f' ({asides})' * bool(asides)}\n{chart}\n" for title in titles]
        blocks.append(rng.choice(layouts))
        sections.append((name, count, sounding(bars), repeats, words))
    text = (" " if is_one_line else "\n").join(blocks)
    saved = rng.choice(["", "\ufeff"]) + text.replace("\n", rng.choice(["\n", "\r\n", " \n"]))
    return saved, (bpm, key, signature), sections


@pytest.mark.parametrize("seed", range(4))
def test_a_random_chart_is_read_back(seed):
    rng = Random(seed)
    for _ in range(60):
        text, controls, sections = song(rng)
        request = read_request(text)
        assert (request.stated.bpm, request.stated.key, request.signature) == controls, text
        assert [
            (each.name, each.bars, sounding(each.chords_by_bar), each.repeats, each.description)
            for each in request.sections
        ] == sections, text


SCRAPS = """C Am F#m7b5 a am G/B C6/9 H7 I vi V/V | |: :| % N.C. x2 x0 ( ) [ ] { } / . , : - Verse Chorus [Intro] Order:
AABA 12-bar blues 8 0 99999999999 bars beats each of bpm 120 at to from then not in key minor dorian 8A 3/4 0/4 seconds
minute 1:30 fade out modulates up tone accelerando {soc} [C]la 1-5-6 hundred ² ٣ İ K ſ"""


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(SCRAPS.split()), st.sampled_from([" ", " ", " ", "", "\n"])), max_size=12))
def test_any_text_is_read_or_refused_by_name_and_never_stops_a_build(scraps):
    text = "".join(scrap + gap for scrap, gap in scraps)
    read_controls(text)
    restate(text, Augmentation("pitch", 2))
    with suppress(InputError):
        read_request(text)
