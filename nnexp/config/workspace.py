"""This module finds the user's configs, sweeps and models, beside the bundled ones."""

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
    """A Workspace is a folder with conf/, sweeps/ and Python modules, or a bare conf folder."""

    root: Path
    conf: Path

    @classmethod
    def at(cls, folder: str | Path | None = None) -> "Workspace":
        """Return the workspace in `folder`, which is by default the working directory.

        This also makes the Python modules in both of those importable.
        """
        root = Path(folder or ".").expanduser().resolve()
        if not root.is_dir():
            raise NnexpError(f"--config-dir {folder} is not a folder.")
        for directory in (str(root), str(Path.cwd())):
            if directory not in sys.path:
                sys.path.append(directory)
        is_bare = folder is not None and not (root / "conf").is_dir()
        return cls(root, root if is_bare else root / "conf")

    def options(self, group: str) -> dict[str, Path]:
        """Return the files of a config group, or the sweeps, by name."""
        return self._user_files(group) | _bundled_files(group)

    def shadowed(self, group: str) -> dict[str, Path]:
        """Return the user's files that Hydra would silently pass over for a bundled one."""
        bundled_files = _bundled_files(group)
        return {
            name: file
            for name, file in self._user_files(group).items()
            if name in bundled_files and file.read_bytes() != bundled_files[name].read_bytes()
        }

    def refuse_shadowed(self, choices: Mapping[str, str | None]) -> None:
        for group, name in choices.items():
            if file := self.shadowed(group).get(name or ""):
                raise NnexpError(shadow_message(file))

    def sweep_file(self, name: str) -> Path:
        if name.endswith((".yaml", ".yml")):
            return Path(name).expanduser()
        sweeps = self.options(SWEEPS)
        if name not in sweeps:
            raise NnexpError(f"There is no sweep {name!r}. {suggest(name, sweeps)}")
        self.refuse_shadowed({SWEEPS: name})
        return sweeps[name]

    def _user_files(self, group: str) -> dict[str, Path]:
        files = _yaml_files(self.conf / group)
        if group == SWEEPS:
            files |= _yaml_files(self.root / SWEEPS)
        return files


def shadow_message(file: Path) -> str:
    return f"{file} has the name of a bundled file, which would shadow it. Rename yours."


def _bundled_files(group: str) -> dict[str, Path]:
    return _yaml_files(bundled.SWEEPS if group == SWEEPS else bundled.CONF / group)


def _yaml_files(folder: Path) -> dict[str, Path]:
    pattern = "*.y*ml" if folder.name == SWEEPS else "*.yaml"
    return {file.stem: file for file in sorted(folder.glob(pattern))}
