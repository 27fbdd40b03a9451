"""ReservoirPy and rclib behind one small interface, at their default connectivity of 10%."""

import numpy as np
import rclib

WASHOUT = 100


class ReservoirPy:
    def __init__(self, n_nodes, radius=0.9, leak=1.0, scaling=0.5, ridge=1e-7, seed=0):
        from reservoirpy.nodes import Reservoir, Ridge  # Scripts that time rclib skip this import.

        reservoir = Reservoir(n_nodes, sr=radius, lr=leak, input_scaling=scaling, seed=seed)
        self.model = reservoir >> Ridge(ridge=ridge)

    def fit(self, X, y):
        self.model.fit(X, y.reshape(len(y), -1), warmup=WASHOUT)
        return self

    def predict(self, X):
        return self.model.run(X)

    def stepper(self):
        return self.model.step, np.array([0.25])


class Rclib:
    def __init__(self, n_nodes, radius=0.9, leak=1.0, scaling=0.5, ridge=1e-7, seed=0, n_layers=1):
        self.model = rclib.ESN()
        for _ in range(n_layers):
            layer = rclib.reservoirs.RandomSparse(n_nodes, radius, 0.1, leak, scaling, seed=seed)
            self.model.add_reservoir(layer)
        self.model.set_readout(rclib.readouts.Ridge(ridge, include_bias=True))

    def fit(self, X, y):
        self.model.fit(X, y.reshape(len(y), -1), WASHOUT)
        return self

    def predict(self, X):
        return self.model.predict(X, reset_state_before_predict=False)

    def stepper(self):
        return self.model.predict_online, np.array([[0.25]])
