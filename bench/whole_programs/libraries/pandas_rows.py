# needs: pandas
import numpy as np
import pandas as pd


def fee(row):
    return row["price"] * row["size"] * (0.001 if row["size"] > 50 else 0.002)


def main():
    rng = np.random.default_rng(0)
    n = 30000
    df = pd.DataFrame(
        {
            "key": rng.integers(0, 1200, n),
            "price": rng.uniform(10, 20, n),
            "size": rng.integers(1, 100, n),
        }
    )
    df["fee"] = df.apply(fee, axis=1)
    vwap = df.groupby("key").apply(lambda g: (g["price"] * g["size"]).sum() / g["size"].sum())
    cash = 0.0
    for _, row in df.head(12000).iterrows():
        cash = 0.999 * cash + row["price"] - row["fee"]
    for i in range(12000):
        cash += df.loc[i, "price"]
    return round(float(vwap.sum()), 6), round(float(cash), 6)


print(main())
