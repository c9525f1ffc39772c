{# Written by sqltree. The next export replaces this file. #}
{# Rows made from the tree's thresholds and levels. It fails if one gets another answer than at export. #}
-- depends_on: {{ ref('penguin_species') }}
{% if target.type in ['duckdb'] -%}
SELECT
  *
FROM (
  SELECT
    probes.*,
    {{ penguin_species_prediction() }} AS actual
  FROM (VALUES
    ('Adelie', '?', 42.35e0, 206),
    ('Adelie', '?', 43.35e0, 206),
    ('Chinstrap', 'Dream', 43.35000000000001e0, 206),
    ('Adelie', 'Torgersen', 43.35000000000001e0, 206),
    ('Gentoo', 'Biscoe', 0e0, 207),
    ('Adelie', 'Torgersen', 46.55e0, 207),
    ('Chinstrap', 'Torgersen', 46.550000000000004e0, 207),
    ('Adelie', '?', 42.35000000000001e0, 206),
    ('Adelie', 'Biscoe', 43.35000000000001e0, 206),
    ('Adelie', 'Dream', 46.55e0, 207),
    ('Chinstrap', 'Dream', 46.550000000000004e0, 207),
    ('Adelie', '?', 0e0, NULLIF(0, 0)),
    ('Adelie', '?', NULLIF(0e0, 0e0), 206),
    ('Chinstrap', NULLIF('?', '?'), 43.35000000000001e0, 206),
    ('Adelie', 'Dream', 0e0, 207),
    ('Adelie', 'Torgersen', 0e0, 207),
    ('Gentoo', NULLIF('?', '?'), 0e0, 207),
    ('Chinstrap', 'Torgersen', NULLIF(0e0, 0e0), 207)) AS probes(expected, "island", "bill_length_mm", "flipper_length_mm")
) AS scored
WHERE
  actual IS NULL OR actual <> expected
{%- else -%}
{{ exceptions.raise_compiler_error('penguin_species was not exported for this adapter. Export it again, with its dialect.') }}
{%- endif -%}
