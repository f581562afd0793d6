# needs: scipy
import numpy as np
from scipy import stats


def log_posterior(mu, sigma, data):
    return (
        stats.norm.logpdf(data, mu, sigma).sum()
        + stats.norm.logpdf(mu, 0, 10)
        + stats.gamma.logpdf(sigma, 2.0)
    )


def main():
    rng = np.random.default_rng(0)
    data = rng.normal(3, 2, 50)
    mu, sigma, chain = 0.0, 1.0, []
    current = log_posterior(mu, sigma, data)
    for _ in range(6000):
        m, s = mu + 0.4 * rng.normal(), abs(sigma + 0.3 * rng.normal())
        proposed = log_posterior(m, s, data)
        if np.log(rng.random()) < proposed - current:
            mu, sigma, current = m, s, proposed
        chain.append((mu, sigma))
    return np.mean(chain, axis=0).round(8)


print(main())
