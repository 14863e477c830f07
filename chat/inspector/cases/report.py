"""What `eval` reads and writes: case files, a table and JUnit XML."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from django.urls import reverse

from chat.agent.text import visible
from chat.inspector.cases import judging, schema
from chat.inspector.wording import one_line
from chat.models import Turn, records

NO_ORIGINAL = "No comparison: its original is not in this database."


@dataclass
class Verdict:
    failures: list[str]
    links: list[str] = field(default_factory=list)
    seconds: float = 0


@dataclass
class Entry:
    path: Path
    case: schema.Case
    verdicts: list[Verdict] = field(default_factory=list)

    @property
    def name(self) -> str:
        return visible(one_line(self.case.name or self.path.stem))

    @property
    def passed(self) -> int:
        return sum(not verdict.failures for verdict in self.verdicts)

    def judge(self, row: Turn, site: str) -> None:
        links = [f"Trace: {site}{row.get_absolute_url()}", NO_ORIGINAL]
        if original := row.conversation.source_id:
            links[1] = f"Compare: {site}{reverse('compare', args=[original, row.pk])}"
        failures = judging.failures(self.case.checks, records.load([row])[0])
        self.verdicts.append(Verdict(failures, links, row.seconds))


def read(paths: list[Path]) -> list[Entry]:
    """Raises BadCase with the faults of all the files."""
    files: dict[Path, Path] = {}
    entries, faults = [], []
    for path in paths:
        if not (found := _files_in(path) if path.is_dir() else [path]):
            faults.append(f"{path}: There is no .yaml or .yml file in it.")
        files |= {file.resolve(): file for file in found}
    for path in files.values():
        try:
            with path.open("rb") as file:
                entries.append(
                    Entry(path, schema.parse(file.read(schema.MAX_BYTES + 1), str(path)))
                )
        except OSError as error:
            faults.append(f"{path}: {error.strerror}.")
        except schema.BadCase as error:
            faults.append(str(error))
    if faults:
        raise schema.BadCase(visible("\n".join(faults)))
    return entries


def _files_in(folder: Path) -> list[Path]:
    """Hidden ones belong to editors and to CI."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (".yaml", ".yml")
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def table(entries: list[Entry], repeat: int) -> Iterator[str]:
    yield f"{'':4}  {'Passed':>7}  {'Rate':>4}  Case"
    for entry in entries:
        ran = len(entry.verdicts)
        word = "FAIL" if entry.passed < ran else "ok" if ran == repeat else "stop"
        rate = f"{entry.passed * 100 // ran}%" if ran else ""
        title = f"{entry.name} ({visible(str(entry.path))})"
        yield f"{word:4}  {f'{entry.passed}/{ran}':>7}  {rate:>4}  {title}"
        for verdict in entry.verdicts:
            yield f"{'':21}{'failed' if verdict.failures else 'passed'}  {'  '.join(verdict.links)}"
            yield from (f"{'':23}- {visible(failure)}" for failure in verdict.failures)
    passed, ran = sum(e.passed for e in entries), sum(len(e.verdicts) for e in entries)
    left = len(entries) * repeat - ran
    yield f"\n{passed} of {ran} passed." + (f" Interrupted with {left} to go." if left else "")


def junit(entries: list[Entry], repeat: int) -> bytes:
    """`visible` spells out every character that XML forbids."""
    suite = Element("testsuite", name="agentsite eval", errors="0")
    for entry in entries:
        for index in range(repeat):
            name = f"{entry.name} [{index + 1}]" if repeat > 1 else entry.name
            test = SubElement(suite, "testcase", classname=visible(str(entry.path)), name=name)
            if index >= len(entry.verdicts):
                SubElement(test, "skipped", message="Interrupted.")
                continue
            verdict = entry.verdicts[index]
            test.set("time", f"{verdict.seconds:.3f}")
            if failures := [visible(failure) for failure in verdict.failures]:
                SubElement(test, "failure", message=failures[0]).text = "\n".join(failures)
            SubElement(test, "system-out").text = visible("\n".join(verdict.links))
    for total, tag in ("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped"):
        suite.set(total, str(len(suite.findall(f".//{tag}"))))
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    document: bytes = tostring(root, "utf-8", xml_declaration=True)
    return document
