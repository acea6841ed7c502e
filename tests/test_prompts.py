import csv
import re
from dataclasses import replace

import pytest

from intempo.data_contracts.augmentation import Augmentation, Ramp
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.keys import Key
from intempo.data_contracts.prompts.rhythm import find_bpms
from intempo.data_contracts.prompts.stated import Stated, changed_controls, read_controls, restate
from intempo.data_contracts.tempo import TEMPO_TERMS
from tests.helpers import json_lines


def stated(key=None, chords="", **others):
    return Stated(key=key and Key.parse(key), chords=tuple(map(Chord.parse, chords.split())), **others)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A man sings. A minor scuffle is heard. An E-guitar plays R&B a cappella.", stated()),
        ("A choir sings in a major key with a 4 on the floor kick and claps on beats 2 and 4.", stated()),
        ("The notes E, G and B ring. Am I dreaming?", stated()),
        ("lofi in c minor, 85bpm, 3/4", stated("Cm", bpm=85, meter=3)),
        ("sad piano in a minor", stated("Am")),
        ("chords: am f c g, quarter note = 100", stated(chords="Am F C G", bpm=100)),
        ("a hundred and twenty-six beats per minute", stated(bpm=126)),
        ("I-V-vi-IV in G", stated("G", "G D Em C")),
        ("i bVII VI V7 in A minor", stated("Am", "Am G F E7")),
        ("A hip hop beat with three soaring violins", stated()),
        ("Disco from the 80s, or from the 1970s, that fades out", stated(ramp=Ramp(False))),
        ("It fades in over 2 seconds", stated(ramp=Ramp(True, 0, 2))),
        ("Am F C G", stated(chords="Am F C G")),
        ("A D E, key: A", stated("A", "A D E")),
        ("Chords: Dm7 | G7 | Cmaj7. Tempo 132.", stated(chords="Dm7 G7 Cmaj7", bpm=132)),
        ("in the key of E minor, Em-C-G-D", stated("Em", "Em C G D")),
        ("The chords go from C major to A minor and then F sharp minor seventh.", stated(chords="C Am F#m7")),
        ("A jig in 6/8, played allegro.", stated(meter=2, tempo_term="Allegro")),
        ("The beat counts to three and the key is Bmin or F#major.", stated("Bm", meter=3)),
        ("There is a decrescendo from 4.5 seconds on.", stated(ramp=Ramp(False, 4.5))),
        ("It gets louder for the first 6 seconds.", stated(ramp=Ramp(True, 0, 6))),
    ],
)
def test_reading(text, expected):
    assert read_controls(text) == expected


CAPTION = "A folk song. The chord sequence is B, Dmaj7, Gbm. The bpm is 95. The beat is 2. The key is B minor."


@pytest.mark.parametrize(
    ("reply", "changed"),
    [
        ("Folk in B minor, Moderato at 95.0 BPM in 2/4, over the chords B, Dmaj7 and F#m.", []),
        ("Folk in B major at 95 BPM in 2/4, over the chords B, Dmaj7 and F#m.", ["key"]),
        ("Folk in B minor at 96 BPM in 2/4, over the chords B, Dmaj7 and F#m.", ["tempo"]),
        ("Folk in B minor, Presto at 95 BPM in 2/4, over the chords B, Dmaj7 and F#m.", ["tempo"]),
        ("Folk in B minor at 95 BPM, over the chords Dmaj7, B and F#m.", ["metre", "chords"]),
        ("Folk in B minor at 95 BPM in 2/4, over the chords B, Dmaj7 and F#m, with a crescendo.", ["volume"]),
    ],
)
def test_changed_controls(reply, changed):
    assert changed_controls(CAPTION, reply) == changed


def test_a_description_moves_with_its_audio():
    text = "A man sings in A minor at 100 BPM over Am, C and E7/G#."
    assert restate(text, Augmentation("pitch", 3)) == "A man sings in C minor at 100 BPM over Cm, Eb and G7/B."
    assert restate(text, Augmentation("tempo", 1.2)) == "A man sings in A minor at 120 BPM over Am, C and E7/G#."


def test_plain_musiccaps_captions_get_no_invented_controls(shared):
    with (shared / "data/musiccaps/musiccaps-public.csv").open() as file:
        captions = [row["caption"] for row in csv.DictReader(file)]
    found = [(caption, read_controls(caption)) for caption in captions]
    assert not [caption for caption, controls in found if controls.chords or controls.tempo_term]
    assert all("key of" in caption for caption, controls in found if controls.key)
    assert all("BPM" in caption for caption, controls in found if controls.bpm)
    words = ("/4", "/8", "common time", "waltz", "cut time", "triple")
    assert all(any(word in caption.lower() for word in words) for caption, controls in found if controls.meter)


def test_the_controls_of_the_authors_captions_are_recovered(shared):
    """About half are ChatGPT's rephrasings. A control that it dropped or altered counts against the parser too."""
    recovered = []
    for row in json_lines(shared / "data/musiccaps/authors-augmented.jsonl"):
        if row["captions"] == "ERROR":
            continue
        given, found = row["music_feat_captions"], read_controls(row["captions"])
        if term := next((term for term in TEMPO_TERMS if re.search(rf"\b{term}\b", given)), None):
            recovered.append(found.tempo_term == term)
        if bpm := re.search(r"\b\d{2,3}\.\d", given):
            recovered.append(found.bpm == float(bpm[0]))
        if row["beats"][1]:
            recovered.append(found.meter == max(row["beats"][1]))
        if "key" in given:
            recovered.append(found.key in [Key.parse(key) for key in row["key"] if key])
        if chords := [Chord.parse(label) for label in row["chords"] if label != "N"]:
            recovered.append(found.chords == tuple(chords))
    assert len(recovered) > 3800
    assert sum(recovered) / len(recovered) >= 0.97


# Read off the paper's Tables 6 and 7 by a model, in their order: tempo, metre, key and chords.
PAPER_TABLES = [
    *((None, 4, None, "G F C"), (50, None, None, ""), (None, 3, None, "Em Am D G"), *[(None, None, None, "")] * 2),
    *((120, None, None, ""), (None, None, None, ""), (None, None, None, "Dm7 G7 Cmaj7")),
    *(
        (None, None, None, "Am Fmaj7 Cmaj7 G"),
        *[(None, None, None, "")] * 4,
        (167, None, None, ""),
        (None, None, None, ""),
    ),
    *((100, None, None, "G7 F7 C7 G7"), (60, None, None, "Dm Am Em"), ("Adagio", None, None, "Am Fmaj7 Cmaj7 G")),
    *(("Vivace", None, None, "Gm Bb Eb"), (160, None, None, "A D E"), (100, None, None, "C B A G")),
    *((80, None, None, "Em7b5 A7 Dm7"), (115, None, None, "B7 G7 E7 C7"), (120, None, None, "Am Cm Dm Gm")),
    *((160, None, None, "C F G"), ("Adagio", None, None, "Am Dm G C"), ("Moderato", None, None, "E B A")),
    *((120, None, None, "Em C G D"), (170, None, None, "A F#m D E"), (100, None, None, "G C D G")),
    *((70, None, None, "Am Em Dm Am"), ("Presto", 3, None, "E C#m A B"), ("Andante", 4, None, "Am Dm E7 Am")),
    *(("Moderato", None, None, "C G Am F"), ("Presto", None, "Am", "Am Dm E")),
]


def test_every_control_of_the_papers_tables_6_and_7_is_recovered(shared):
    appendix = (shared / "papers/mustango.txt").read_text().partition("## J Custom")[2].partition("Table 7: ")[0]
    captions = re.findall(r"^\d+\t(.+)", appendix, re.MULTILINE)
    for caption, (tempo, meter, key, chords) in zip(captions, PAPER_TABLES, strict=True):
        pace = {"tempo_term" if isinstance(tempo, str) else "bpm": tempo}
        assert replace(read_controls(caption), ramp=None) == stated(key, chords, meter=meter, **pace)


@pytest.mark.parametrize(
    "wording",
    [
        "House at {}-{} bpm.",
        "House, {} – {}BPM",
        "From {} to {} beats per minute.",
        "Between {} and {} BPM.",
        "{} or {} bpm",
        "{} bpm to {} bpm",
        "BPM: {}-{}",
        "mid-{}-{} bpm",
        "The tempo is between {} and {}.",
        "The tempo ranges from {} to {}.",
        "A 909 - {}~{} bpm - 90 seconds",
    ],
)
def test_a_range_of_tempi_scales_as_a_whole(wording):
    text = wording.format(120, 140)
    assert restate(text, Augmentation("tempo", 0.85)) == wording.format(102, 119)
    assert changed_controls(text, wording.format(110, 140)) == ["tempo"]
    assert len(find_bpms(text)) == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("between ninety and one hundred and ten bpm", "between 108 and 132 bpm"),
        ("100-110-120 bpm", "120-132-144 bpm"),
        ("1985 - 100 bpm", "1985 - 120 bpm"),
        ("Like Blink-182 - 100 bpm", "Like Blink-182 - 120 bpm"),
        ("A choir of 80 and 100 bpm drums", "A choir of 80 and 120 bpm drums"),
        ("100 bpm - 80s pop", "120 bpm - 80s pop"),
        ("The tempo varies from 30 to 40 seconds.", "The tempo varies from 30 to 40 seconds."),
    ],
)
def test_only_tempi_are_scaled(text, expected):
    assert restate(text, Augmentation("tempo", 1.2)) == expected


def test_a_sentence_that_opens_with_a_mode_names_no_key():
    assert read_controls("A minor-key ballad. A major-key tune follows.").key is None
