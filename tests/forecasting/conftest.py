import pytest
from support import make_orders_frame

import sennbench
from sennbench.forecasting import holdout, model_fitting, training_backtest

HOSTILE_NAMES = ("<script>alert(1)</script>", "a|b", "check", "=1+1", "\x1b[31m[red]")


@pytest.fixture(scope="session")
def history():
    frame = make_orders_frame(names=HOSTILE_NAMES).rename(columns={"case": "Ticket", "activity": "Step"})
    return frame.assign(timestamp=frame["timestamp"].dt.strftime("%d/%m/%Y %H:%M"), customer="Secret Ltd")


@pytest.fixture(scope="session")
def model(history):
    return sennbench.fit(sennbench.read_log(history, case="Ticket", activity="Step"), seed=0, quiet=True)


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("model") / "orders.model")
    return path


@pytest.fixture
def running(history):
    """Four cases of two events, in the first days of March, where day and month are ambiguous."""
    return history[:12].groupby("Ticket").head(2).replace({"Ticket": {"c0": "=cmd", "c1": "<img src=x>"}})


@pytest.fixture
def running_csv(running, tmp_path):
    running.to_csv(path := tmp_path / "running.csv", index=False)
    return path


@pytest.fixture
def small_holdout(monkeypatch):
    for module in (holdout, training_backtest):
        monkeypatch.setattr(module, "MAX_EXPLAINED_PREFIXES", 5)


@pytest.fixture
def fast_training(small_holdout, monkeypatch):
    """Train networks in this process, which has already imported torch."""
    monkeypatch.setattr(model_fitting, "LocalExecutor", lambda _: None)
