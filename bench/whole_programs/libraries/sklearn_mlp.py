# needs: scikit-learn
import warnings

from sklearn.datasets import make_moons
from sklearn.mixture import GaussianMixture
from sklearn.neural_network import MLPClassifier


def main():
    warnings.simplefilter("ignore")
    x, y = make_moons(1000, noise=0.25, random_state=0)
    net = MLPClassifier(
        (16, 16), batch_size=32, max_iter=80, n_iter_no_change=80, random_state=0
    ).fit(x, y)
    mixture = GaussianMixture(
        6, tol=0, max_iter=400, init_params="random_from_data", random_state=0
    ).fit(x)
    return round(net.loss_, 7), round(float(mixture.score(x)), 7)


print(main())
