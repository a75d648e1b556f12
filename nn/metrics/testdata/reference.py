"""Reads a JSON list of cases, and prints scikit-learn's answer to each as a list of strings."""

import json
import sys
import warnings

import numpy as np
from sklearn import metrics

warnings.simplefilter("ignore")
answers = []
for case in json.load(sys.stdin):
    p, y = (np.array(case[name]).reshape(case[name + "Shape"]) for name in ("P", "Y"))
    answer = eval(case["Python"], vars(metrics) | {"p": p, "y": y, "np": np})
    answers.append([repr(float(x)) for x in np.ravel(answer)])
json.dump(answers, sys.stdout)
