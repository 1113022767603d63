"""The `trials` node, which refills the cell, calls the pick node, and judges what it did."""

import json
import os
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import String
from std_srvs.srv import Trigger

from ...errors import GraspError
from ...evaluation import cell_trials
from ...picking.arm import CancelledError
from ...picking.settings import NumberList
from ...settings import BaseSettings, UserPath
from ..common.parameters import declare_settings
from ..common.runtime import LoggingNode, SafeExecutor
from ..common.signals import stop_requested
from ..moveit.timeouts import TimedServiceClient, TimeoutSpinner

CALL_TIMEOUT_S = 900.0
SERVICES = {
    **dict.fromkeys(["cell/report", "pick/pick", "pick/clear", "pick/forget_failures"], Trigger),
    "grasp_detector/detect": Trigger,
    **dict.fromkeys(["cell/set_parameters", "pick/set_parameters"], SetParameters),
}


class TrialSettings(BaseSettings):
    """The trials node's parameters."""

    trials: int = Field(default=20, ge=0, description="How many scenes to run, one for each seed.")
    seed: int = Field(default=0, ge=0, description="The first scene's seed.")
    results: UserPath | None = Field(
        default=None, description="A file that gets a line for each trial. Its seeds are skipped."
    )
    requests: int = Field(
        default=0, ge=0, description="If not 0, a trial asks for so many objects by their class."
    )
    words: bool = Field(
        default=False,
        description="Ask by the name of each object's shape as words, not as a class.",
    )
    place_at: NumberList | None = Field(
        default=None,
        min_length=3,
        description="The pick node's place_at. If set, a trial asks for one object by its name.",
    )


class TrialsNode(LoggingNode):
    """Runs one trial after another."""

    def __init__(self) -> None:
        super().__init__("trials")
        self._settings, executor = declare_settings(self, TrialSettings), SafeExecutor(self)
        self._cleanup.callback(executor.shutdown)
        spinner = TimeoutSpinner(self, executor, stop_requested, CALL_TIMEOUT_S)
        self._clients_by_name = {
            name: TimedServiceClient(spinner, kind, name) for name, kind in SERVICES.items()
        }
        self._cycles: list[dict[str, Any]] = []
        self.create_subscription(
            String, "pick/result", lambda text: self._cycles.append(json.loads(text.data)), 100
        )

    def run(self) -> None:
        """Run the trials that the results file lacks, and log the summary of all."""
        settings, path = self._settings, self._settings.results
        seeds = range(settings.seed, settings.seed + settings.trials)
        trials = cell_trials.read_trials(path) if path else []
        task = bool(settings.place_at), bool(settings.requests)
        if any(("target" in trial, "requests" in trial) != task for trial in trials):
            raise GraspError(f"{path} holds trials of another task. Give another results file.")
        with suppress(CancelledError):
            for seed in sorted(set(seeds) - {trial["seed"] for trial in trials}):
                trials.append(trial := self._run_trial(seed))
                if path:
                    cell_trials.append_trial(path, trial)
                self.get_logger().info("seed {seed}: {done} of {of}. {answer}".format(**trial))
                if trial["answer"].startswith("failed"):
                    self._call("pick/pick")  # or it would back out of this scene in the next one
            self.get_logger().info(cell_trials.summarize_trials(trials))

    def _run_trial(self, seed: int) -> dict[str, Any]:
        """Return the record of one trial."""
        self._set("cell", "seed", seed)
        self._call("pick/forget_failures")
        before = self._report()
        self._call("grasp_detector/detect")  # so that its start-up is not timed
        self._cycles.clear()
        cpu, start = _cpu_seconds(), time.monotonic()
        verdict = self._do_task(before["objects"], seed)
        elapsed, cpu = time.monotonic() - start, _cpu_seconds() - cpu
        report = self._report()
        # A motion counts with its simulated duration, and not with the time that simulating took.
        seconds = {
            part: sum(cycle["seconds"].get(part, 0) for cycle in self._cycles)
            for part in ("detect", "plan")
        }
        simulating = report["simulating"] - before["simulating"]
        seconds["wait"] = max(elapsed - simulating - sum(seconds.values()), 0)
        return {
            "seed": seed,
            **verdict,
            "cycles": Counter(cycle["status"] for cycle in self._cycles),
            "touches": report["touches"],
            "seconds": {part: round(s, 2) for part, s in (report["seconds"] | seconds).items()},
            "cpu": {program: round(s, 2) for program, s in cpu.items()},
        }

    def _do_task(self, objects: list[cell_trials.Record], seed: int) -> dict[str, Any]:
        """Call the pick node, and return the verdict with its last answer."""
        if spot := self._settings.place_at:
            name = cell_trials.choose_target(objects, seed)
            answer = self._pick(name)
            verdict = cell_trials.judge_placing(self._report()["objects"], name, spot)
        elif self._settings.requests:
            requests = []
            for name in [each["name"] for each in objects][: self._settings.requests]:
                answer, before, objects = self._pick(name), objects, self._report()["objects"]
                delivered = cell_trials.newly_delivered(before, objects)
                requests.append({"name": name, "delivered": delivered, "answer": answer})
            verdict = cell_trials.judge_requests(requests)
        else:
            answer = self._call("pick/clear").message
            verdict = cell_trials.judge_clearing(self._report()["objects"])
        return verdict | {"answer": answer}

    def _pick(self, name: str) -> str:
        """Ask for one object of a shape, and return the pick node's answer."""
        self._set("pick", "target", f"text:{name}" if self._settings.words else name)
        return str(self._call("pick/pick").message)

    def _call(self, service: str, request: Any = None) -> Any:
        """Return a service's response. Without a request, the service is a Trigger."""
        return self._clients_by_name[service].call(request or Trigger.Request())

    def _report(self) -> dict[str, Any]:
        return json.loads(self._call("cell/report").message)

    def _set(self, node: str, name: str, value: Any) -> None:
        parameter = Parameter(name, value=value).to_parameter_msg()
        request = SetParameters.Request(parameters=[parameter])
        (result,) = self._call(f"{node}/set_parameters", request).results
        if not result.successful:
            raise GraspError(f"{node} refused {name} {value}: {result.reason}")


def _cpu_seconds() -> Counter[str]:
    """Return the CPU time so far of each program that was launched beside this one, by name."""
    seconds: dict[str, Any] = Counter()
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            name, _, rest = path.read_text().partition("(")[2].rpartition(")")
        except OSError:  # it has ended
            continue
        fields = rest.split()
        if int(fields[1]) == os.getppid():
            seconds[name] += (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return Counter(seconds)
