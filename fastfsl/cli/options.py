"""The arguments that the verbs share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DataPaths = Annotated[
    list[Path] | None,
    Argument(
        metavar="[PATH]...",
        help="A folder of splits, or one file of features. The bundled glyphs if left out. "
        "Several that hold the same rows are joined side by side.",
    ),
]
_METHODS = (
    "clda, dc, finetune, fslda, logistic, prototypes, psdc, ridge, simpleshot; the transductive "
    "bdcspn, laplacianshot, ptmap, softkmeans, tim; a tuned .json file; or file.py:Class. Settings "
    "may follow, as in 'psdc(k=3)'."
)
MethodName = Annotated[str, Option(help=_METHODS)]
MethodNames = Annotated[
    list[str], Option("--method", help=f"{_METHODS} Several: repeat it, or use commas.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A setting of the method. May be repeated."),
]
Way = Annotated[int, Option(help="Classes in an episode.")]
Shot = Annotated[int, Option(help="Labelled rows of each class.")]
Shots = Annotated[
    list[str],
    Option("--shot", "--shots", metavar="N,N", help="Labelled rows of each class, such as 1,5."),
]
Query = Annotated[int, Option(help="Rows of each class to classify.")]
EpisodeCount = Annotated[int, Option(help="How many episodes to average over.")]
EpisodeSource = Annotated[
    str,
    Option(metavar="N|FILE", help="How many episodes to average over, or a file of saved ones."),
]
SaveEpisodes = Annotated[
    Path | None, Option(metavar="FILE.npz", help="Save the episodes, for --episodes.")
]
Seed = Annotated[int, Option(help="Fixes the episodes and every random draw.")]
Split = Annotated[str, Option(help="Where episodes come from: novel, val or base.")]
Device = Annotated[str | None, Option(help="Such as cpu or cuda. The best by default.")]
Backend = Annotated[str, Option(help="auto, native or torch.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else.")]
Plot = Annotated[
    Path | None, Option(metavar="FILE", help="Draw the result, as .png, .pdf or .svg.")
]
Tables = Annotated[
    list[Path] | None,
    Option("--out", metavar="FILE", help="Export as .csv, .md, .tex or .json. May be repeated."),
]

Proposals = Annotated[int, Option(help="How many settings the annealing tries.")]
Ranges = Annotated[
    list[str] | None,
    Option(
        "--range",
        metavar="NAME=LOW:HIGH",
        help="Values to try; add :log for a log scale, or give NAME=fixed. May be repeated.",
    ),
]
Temperature = Annotated[float, Option(help="The first temperature. 0.01 is a point of accuracy.")]
FinalTemperature = Annotated[float, Option(help="The last temperature.")]
Moves = Annotated[int, Option(help="Proposals at each temperature.")]
Checkpoint = Annotated[
    Path | None, Option(metavar="FILE", help="Keep a long run's progress here, and resume it.")
]

ImagePath = Annotated[str, Argument(help="A folder of images, in any usual layout; or cifar-fs.")]
BACKBONES = "A file from pretrain, an S2M2 checkpoint, or a timm model such as resnet18.a1_in1k."
Size = Annotated[int | None, Option(help="The images' side in pixels, if not the backbone's own.")]
Root = Annotated[
    Path | None, Option(help="Where the images that CSV or JSON files list are, or CIFAR-100 is.")
]
Shares = Annotated[
    str | None,
    Option("--split", metavar="BASE,VAL,NOVEL", help="Shares for undivided classes, as 64,16,20."),
]
Workers = Annotated[int | None, Option(help="Processes that decode images.")]
Precision = Annotated[str, Option(help="float32, bfloat16, or auto: whichever is quicker.")]
