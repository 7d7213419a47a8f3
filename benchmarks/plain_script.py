"""The peer for sweeps: Hydra, MLflow and scikit-learn as a careful user would combine them."""

import json
from pathlib import Path
from typing import Any

import hydra
import mlflow
import sklearn
from omegaconf import DictConfig
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.metrics import accuracy_score, f1_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC


def classifier(name: str, seed: int, C: float | None) -> Any:
    return {
        "perceptron": Perceptron(random_state=seed),
        "svm": LinearSVC(C=C or 0.1, random_state=seed),
        "logreg": LogisticRegression(C=C or 10, max_iter=1000),
        "mlp": MLPClassifier((64,), max_iter=5, random_state=seed),
    }[name]


@hydra.main(config_path=None, version_base="1.3")
def main(config: DictConfig) -> None:
    splits = json.loads(Path("splits.json").read_text(encoding="utf-8"))
    counts = CountVectorizer(token_pattern=r"\S+", lowercase=False)
    model = make_pipeline(counts, classifier(config.model, config.seed, config.get("C")))
    mlflow.set_experiment("plain")
    with mlflow.start_run():
        mlflow.log_params(dict(config))
        model.fit(*splits["train"])
        for split in "dev", "test":
            texts, gold = splits[split]
            predicted = model.predict(texts).tolist()
            accuracy, f1 = (
                accuracy_score(gold, predicted),
                f1_score(gold, predicted, average="macro"),
            )
            mlflow.log_metrics({f"{split}/accuracy": accuracy, f"{split}/macro_f1": f1})
            mlflow.log_dict({"gold": gold, "predicted": predicted}, f"{split}.json")
        mlflow.sklearn.log_model(
            model,
            name="model",
            pip_requirements=[f"scikit-learn=={sklearn.__version__}"],
            serialization_format="cloudpickle",
        )


if __name__ == "__main__":
    main()
