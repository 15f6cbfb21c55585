"""Explainer plug-ins for the tests. Their faults occur on the prefixes of two events."""

import os
import signal
import time

import numpy as np

from sennbench.models.features import FactAt, Rule, Within


class KeepAllExplainer:
    def __init__(self, subject):
        self.feature_count = len(subject.encoding.attributes)

    def inject_fault(self):
        print("printing does not corrupt the worker's protocol")

    def explain(self, instance, rng):
        output = self.inject_fault() if instance.length == 2 else None
        return np.ones((instance.length, self.feature_count), bool) if output is None else output


class RaisingExplainer(KeepAllExplainer):
    def inject_fault(self):
        raise RuntimeError("injected fault")


class HangingExplainer(KeepAllExplainer):
    def inject_fault(self):
        sum(range(10**15))  # holds the GIL, so no signal handler or thread could interrupt it


class CrashingExplainer(KeepAllExplainer):
    def inject_fault(self):
        os._exit(3)


class KilledExplainer(KeepAllExplainer):
    def inject_fault(self):
        os.kill(os.getpid(), signal.SIGKILL)


class MemoryExhaustingExplainer(KeepAllExplainer):
    def inject_fault(self):
        self.buffer = np.ones(10**9, np.uint8)
        time.sleep(30)


class WrongShapeExplainer(KeepAllExplainer):
    def inject_fault(self):
        return np.ones(7, bool)


class MalformedRuleExplainer(KeepAllExplainer):
    def inject_fault(self):
        return Rule((Within(FactAt("activity"), below=100),))  # an interval on a categorical feature


class SlowExplainer(KeepAllExplainer):
    """It creates the file `started` in the worker's current directory."""

    def explain(self, instance, rng):
        open("started", "w").close()
        time.sleep(0.05)
        return rng.random((instance.length, self.feature_count)) < 0.5
