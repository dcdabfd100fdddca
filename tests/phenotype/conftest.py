"""Simulated tables with planted cell types, and a client for the pages."""

import json
from concurrent.futures import ThreadPoolExecutor
from queue import Queue
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pandas as pd
import pytest

from leanplex import phenotype
from leanplex.simulation import write_tma

OWN_MARKERS = {"T": ["CD3", "CD5"], "B": ["CD20"], "tumour": ["PanCK"]}


def simulate(seed, cells=500):
    rng = np.random.default_rng(seed)
    kinds = rng.choice(list(OWN_MARKERS), cells, p=[0.15, 0.25, 0.6])
    table = pd.DataFrame({"CellID": np.arange(1, cells + 1)})
    for kind, markers in {**OWN_MARKERS, "none": ["Ki67", "AFP"]}.items():
        for marker in markers:
            table[marker] = 100 * rng.lognormal(2.5 * (kinds == kind), 0.3)
    table[["X_centroid", "Y_centroid"]] = rng.uniform(0, 300, (cells, 2)).round(2)
    return table, table[["CellID"]].assign(cell_type=kinds)


@pytest.fixture(scope="session")
def planted():
    """Makes a table and its cell types from a seed."""
    return simulate


@pytest.fixture(scope="session")
def taught():
    table, types = simulate(0)
    return phenotype.learn(table, answers=types, types=["T"], queries=20)


@pytest.fixture(scope="session")
def cores(tmp_path_factory):
    """Two simulated cores with images."""
    folder = tmp_path_factory.mktemp("cores")
    write_tma(folder, range(1, 3))
    return folder


class Client:
    def __init__(self, address, run=None):
        self.address, self.run = address, run

    def fetch(self, address, body=None, **headers):
        try:
            reply = build_opener(ProxyHandler({})).open(Request(address, body, headers), timeout=30)
        except HTTPError as error:
            reply = error
        with reply:
            return reply.status, reply.read()

    def __call__(self, action, **given):
        return json.loads(self.fetch(self.address + action, json.dumps(given).encode())[1])


@pytest.fixture
def client():
    return Client


@pytest.fixture
def served(monkeypatch):
    """Starts a step that serves a page, and returns a client whose `run` is the step's future."""
    from leanplex.phenotype import server

    servers, start = [], server.Server
    monkeypatch.setattr(
        server, "Server", lambda *given: servers.append(start(*given)) or servers[-1]
    )
    with ThreadPoolExecutor() as threads:

        def serve(step, *arguments, **options):
            addresses = Queue()
            run = threads.submit(step, *arguments, announce=addresses.put, **options)
            run.add_done_callback(lambda _: addresses.put(None))
            return Client(addresses.get(timeout=60) or run.result(), run)

        def stop(client):
            servers[-1].shutdown()
            client.run.exception(60)

        serve.stop = stop
        yield serve
        for running in servers:
            running.shutdown()
