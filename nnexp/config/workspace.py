"""The user's own configs, sweeps and models, found beside the bundled ones."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from nnexp.errors import NnexpError, suggest
from nnexp.utils import bundled

SWEEPS = "sweeps"
GROUPS = ("model", "data", "model/features", "model/optimizer", "model/schedule")


@dataclass(frozen=True)
class Workspace:
    """A project folder with conf/, sweeps/ and Python modules, or a bare folder of groups."""

    root: Path
    conf: Path

    @classmethod
    def at(cls, folder: str | Path | None = None) -> "Workspace":
        """Also makes the modules there and in the working directory importable."""
        root = Path(folder or ".").expanduser().resolve()
        if not root.is_dir():
            raise NnexpError(f"--config-dir {folder} is not a folder.")
        for place in dict.fromkeys([str(root), str(Path.cwd())]):
            if place not in sys.path:
                sys.path.append(place)
        is_bare = folder is not None and not (root / "conf").is_dir()
        return cls(root, root if is_bare else root / "conf")

    def options(self, group: str) -> dict[str, Path]:
        """The files of a config group, or the sweeps, by name."""
        return self._own(group) | _yaml_files(_bundled_folder(group))

    def shadowed(self, group: str) -> dict[str, Path]:
        """The user's files that Hydra would silently pass over for a bundled one."""
        theirs = _yaml_files(_bundled_folder(group))
        return {
            name: file
            for name, file in self._own(group).items()
            if name in theirs and file.read_bytes() != theirs[name].read_bytes()
        }

    def refuse_shadowed(self, choices: Mapping[str, str | None]) -> None:
        for group, name in choices.items():
            if file := self.shadowed(group).get(name or ""):
                raise NnexpError(shadow_message(file))

    def sweep_file(self, name: str) -> Path:
        if name.endswith((".yaml", ".yml")):
            return Path(name).expanduser()
        if name not in (sweeps := self.options(SWEEPS)):
            raise NnexpError(f"There is no sweep {name!r}. {suggest(name, sweeps)}")
        self.refuse_shadowed({SWEEPS: name})
        return sweeps[name]

    def _own(self, group: str) -> dict[str, Path]:
        in_conf = _yaml_files(self.conf / group)
        return in_conf | _yaml_files(self.root / SWEEPS) if group == SWEEPS else in_conf


def shadow_message(file: Path) -> str:
    return f"{file} has the name of a bundled file, which would shadow it. Rename yours."


def _bundled_folder(group: str) -> Path:
    return bundled.SWEEPS if group == SWEEPS else bundled.CONF / group


def _yaml_files(folder: Path) -> dict[str, Path]:
    return {
        file.stem: file
        for file in sorted(folder.glob("*.y*ml" if folder.name == SWEEPS else "*.yaml"))
    }
