"""The audio flows as Prefect flows: the entry points of prefect.yaml."""

from intempo.data_contracts.settings import parameters as p
from intempo.data_contracts.settings import sharing
from intempo.data_contracts.settings.generation_parameters import GenerateParameters
from intempo.flows.deploying import deployed

_DATASET, _MODEL = "intempo-out/dataset", "intempo-out/model"

build_musicbench = deployed(
    "build-musicbench",
    "musicbench:build_musicbench",
    p.BuildParameters,
    captions=None,
    audio=None,
    out=_DATASET,
    starter_size=96,
)
build_and_train = deployed(
    "build-and-train",
    "build_and_train:build_and_train",
    p.BuildAndTrainParameters,
    captions=None,
    audio=None,
    out="intempo-out",
    starter_size=96,
)
train_model = deployed("train-model", "training:train_model", p.TrainParameters, dataset=_DATASET, out=_MODEL)
train_predictors = deployed(
    "train-predictors", "training:train_predictors", p.PredictorParameters, dataset=_DATASET, out=_MODEL
)
generate_music = deployed(
    "generate-music",
    "generation:generate_music",
    GenerateParameters,
    prompt=None,
    model=_MODEL,
    out="intempo-out/piece.wav",
)
evaluate_model = deployed(
    "evaluate-model",
    "evaluation:evaluate_model",
    p.EvaluateParameters,
    model=_MODEL,
    dataset=_DATASET,
    out="intempo-out/evaluation",
)
caption_music = deployed(
    "caption-music", "captioning:caption_music", p.CaptionParameters, audio=None, out="intempo-out/captioned"
)
retrain_model = deployed("retrain-model", "retraining:retrain_model", p.RetrainParameters, config="retrain.yaml")
fetch_audio = deployed("fetch-audio", "fetch:fetch_audio", p.FetchParameters, captions=None, out="intempo-out/audio")
verify_dataset = deployed("verify-dataset", "verify:verify_dataset", sharing.VerifyParameters, dataset=_DATASET)
export_dataset = deployed(
    "export-dataset", "exchange:export_dataset", sharing.ExportParameters, dataset=_DATASET, out="intempo-out/export"
)
import_dataset = deployed(
    "import-dataset", "exchange:import_dataset", sharing.ImportParameters, folder=None, out="intempo-out/imported"
)
