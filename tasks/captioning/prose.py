"""Word a clip's description as a caption.

Pace and mode come only from the row's own labels, and no draw depends on their values, so the variants of one clip
get the same sentences from the same seed.
"""

import re
from random import Random

from intempo.data_contracts.features import Features
from intempo.data_contracts.prompts.sentences import listed
from intempo.data_contracts.prompts.stated import Stated, read_controls
from intempo.data_contracts.tempo import pace_word
from intempo.tasks.captioning.owner_tags import with_owner_tags
from intempo.tasks.captioning.tags import Description

_OPENINGS = ("{}", "{}", "This is {}")
_PASSAGES = {
    "quiet": ("a quiet passage from {}", "a hushed moment in {}", "a subdued section of {}"),
    "loud": ("a loud passage from {}", "one of the louder moments in {}", "a powerful section of {}"),
}
_SECOND_GENRE = (" with {} influences", " with {} elements", " with {} touches", " with {} leanings")
_ATTACHED_PLAYERS = (" with {}", ", featuring {}")
_PLAYERS = ("It features {}.", "The arrangement includes {}.", "You can hear {}.", "{} can be heard.")
_SINGERS = {
    "male vocals": ("A male voice is heard{over}.", "There are male vocals{over}.", "A male vocalist sings{over}."),
    "female vocals": ("A female voice is heard{over}.", "There are female vocals{over}.", "A woman sings{over}."),
    "vocals": ("A voice is heard{over}.", "There are vocals{over}.", "Someone sings{over}."),
    "choir": ("A choir sings{over}.", "Choral voices are heard{over}.", "There is a choir{over}."),
}
_NO_SINGERS = ("There are no vocals.", "It is instrumental.", "Nobody sings.")
_MOODS = ("The mood is {}.", "It feels {}.", "The overall feel is {}.")
_TRAITS = ("It has {}.", "The music has {}.", "The recording has {}.", "The mix has {}.")
_VOWEL_SOUND = re.compile(r"(?!eu|uk|uni|one)[aeiou]|r&b|rnb|8", re.IGNORECASE)


def write_caption(description: Description, features: Features, file_tags: list[str], rng: Random) -> str:
    """Write a few sentences that state no control. The owner's `file_tags` take precedence over the tagger's."""
    caption = _sentences(with_owner_tags(description, file_tags), features, rng)
    if file_tags and read_controls(caption) != Stated():  # tags that are harmless alone can spell one together
        return write_caption(description, features, file_tags[:-1], rng)
    return caption


def tag_words(description: Description, features: Features, file_tags: list[str]) -> list[str]:
    """Return what a caption may say, as words for a language model's prompt."""
    known = with_owner_tags(description, file_tags)
    words = (
        _pace(known, features),
        features.key.mode if features.key else None,
        *known["genres"],
        *known["instruments"],
        known["voice"],
        *known["moods"],
        known["level"] and f"a {known['level']} passage",
        *known["traits"],
    )
    return list(dict.fromkeys(filter(None, words)))


def _pace(known: Description, features: Features) -> str | None:
    has_own_pace = any("tempo" in genre for genre in known["genres"])  # "downtempo"
    return pace_word(features.bpm) if features.bpm and not has_own_pace else None


def _sentences(known: Description, features: Features, rng: Random) -> str:
    """Each fact goes either into the opening sentence or into one of its own."""
    genres, moods, voice, traits = known["genres"], known["moods"], known["voice"], known["traits"]
    instruments, later = known["instruments"], []

    adjectives = list(filter(None, [_pace(known, features)]))
    if len(moods) == 1 and not known["level"] and rng.random() < 0.5:
        adjectives, moods = [*adjectives, *moods], []
    kind = genres[:1]
    if voice == "instrumental" and (not genres or rng.random() < 0.6):
        kind, voice = ["instrumental", *kind], None
    elif voice == "choir" and not genres:
        kind, voice = ["choral"], None
    subject = _subject(adjectives, kind, is_countable=bool(known["level"]) or not kind or rng.random() < 0.75, rng=rng)
    if features.key and (not genres or rng.random() < 0.5):
        subject += f" in a {features.key.mode} key"

    if voice and voice != "instrumental" and (voice not in _SINGERS or rng.random() < 0.5):
        instruments, voice = [*instruments, "a choir" if voice == "choir" else voice], None
    is_bare = not genres or len(subject.split()) <= 3
    if genres[1:]:
        subject += rng.choice(_SECOND_GENRE).format(listed(genres[1:]))
    elif instruments and voice not in _SINGERS and (is_bare or rng.random() < 0.5):
        subject, instruments = subject + rng.choice(_ATTACHED_PLAYERS).format(listed(instruments)), []
    elif traits and not genres:
        subject, traits = f"{subject} with {listed(traits)}", []
    if level := known["level"]:
        subject = rng.choice(_PASSAGES[level]).format(subject)

    if voice in _SINGERS:
        later.append(rng.choice(_SINGERS[voice]).format(over=f" over {listed(instruments)}" if instruments else ""))
    elif instruments:
        later.append(rng.choice(_PLAYERS).format(listed(instruments)))
    if voice == "instrumental":
        later.append(rng.choice(_NO_SINGERS))
    closing = [(_MOODS, moods), (_TRAITS, traits)]
    rng.shuffle(closing)
    for templates, words in closing:
        if words:
            fresh = [each for each in templates if not (later and later[-1].split()[0] == each.split()[0])]
            later.append(rng.choice(fresh).format(listed(words)))
    return " ".join(text[0].upper() + text[1:] for text in (rng.choice(_OPENINGS).format(subject) + ".", *later))


def _subject(adjectives: list[str], kind: list[str], is_countable: bool, rng: Random) -> str:
    """Return a phrase such as "a slow, gentle folk piece", or "slow, gentle folk music"."""
    modifiers = " ".join(filter(None, (", ".join(adjectives), *kind)))
    if not is_countable and not modifiers.endswith("music"):
        return f"{modifiers} music"
    is_piece = any(word in modifiers for word in ("classical", "opera", "choral", "track"))
    noun = "piece of music" if not kind else "piece" if is_piece else rng.choice(("piece", "track", "track"))
    phrase = f"{modifiers} {noun}".strip()
    return f"{'an' if _VOWEL_SOUND.match(phrase) else 'a'} {phrase}"
