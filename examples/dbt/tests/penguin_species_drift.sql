{# Written by sqltree. The next export replaces this file. #}
{# It fails if the PSI of these rows against the training rows is above 0.1. #}
-- depends_on: {{ ref('penguin_species') }}
{% if target.type in ['duckdb'] -%}
SELECT
  psi
FROM (
  SELECT
    SUM((
      current_share - training_share
    ) * LN(current_share / training_share)) AS psi
  FROM (
    SELECT
      training_share,
      CASE
        WHEN row_count > 0 THEN row_count / SUM(row_count) OVER ()
        ELSE 0.0001e0
      END AS current_share
    FROM (
      SELECT
        *
      FROM (VALUES
        (2, 0.45089285714285715e0),
        (3, 0.17857142857142858e0),
        (5, 0.35714285714285715e0),
        (6, 0.013392857142857142e0)) AS listed(place, training_share)
    ) AS trained
    LEFT JOIN (
      SELECT
        node,
        SUM(part) * 1e0 AS row_count
      FROM (
        SELECT
          CASE
            WHEN s."flipper_length_mm" > 206 THEN CASE
              WHEN s."island" = 'Dream' THEN 6
              ELSE 5
            END
            WHEN s."bill_length_mm" > 44.65e0 AND NOT ISNAN(s."bill_length_mm") THEN 3
            ELSE 2
          END AS node,
          1e0 AS part
        FROM {{ ref('penguin_species') }} AS s
      ) AS placed
      GROUP BY
        node
    ) AS counted
      ON counted.node = trained.place
  ) AS shares
) AS drift
WHERE
  psi > 0.1e0
{%- else -%}
{{ exceptions.raise_compiler_error('penguin_species was not exported for this adapter. Export it again, with its dialect.') }}
{%- endif -%}
