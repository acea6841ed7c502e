"""The metrics' names in words."""

METRIC_NAMES = {
    "TB": "Tempo in the right bin",
    "TBT": "Tempo within one bin",
    "CK": "Right key",
    "CKD": "Right key or its relative",
    "PCM": "Exactly the chords",
    "ECM": "Chords in order",
    "CMO": "Chords in any order",
    "CMOT": "Chords in any order, as major or minor",
    "BM": "Right number of beats in a bar",
    "beat_F": "Beats within 70 ms",
    "downbeat_F": "Downbeats within 70 ms",
    "chord_accuracy": "Time on the right root and third",
    "musicnn_FAD": "Distance from real music",
    "musicnn_excess": "Excess over the real clips' distance",
    "musicnn_KL": "Divergence from the real clip's tags",
    "FD": "Fréchet distance",
    "FAD": "Fréchet audio distance",
    "KL": "Divergence from the real clip's labels",
    "CLAP": "Match to the text; higher is better",
}
