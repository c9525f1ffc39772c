"""Training and scoring as one dbt step. No row leaves DuckDB."""

import sqltree


def model(dbt, session):
    penguins = dbt.ref("penguins")
    weighed = penguins.filter("body_mass_g IS NOT NULL")
    forest = sqltree.RandomForestRegressor(n_estimators=10, max_depth=4).fit(weighed, target="body_mass_g")
    return forest.predict_table(penguins, reasons=True).to_duckdb()
