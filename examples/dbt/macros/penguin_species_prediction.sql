{# Written by sqltree. The next export replaces this file. #}
{% macro penguin_species_prediction() -%}
{% if target.type in ['duckdb'] -%}
CASE
  WHEN "flipper_length_mm" > 206 THEN CASE
    WHEN "island" NOT IN ('Dream', 'Torgersen') OR "island" IS NULL THEN 'Gentoo'
    WHEN "bill_length_mm" <= 46.55e0 THEN 'Adelie'
    ELSE 'Chinstrap'
  END
  WHEN "bill_length_mm" <= 43.35e0 OR "bill_length_mm" IS NULL OR ISNAN("bill_length_mm") THEN 'Adelie'
  WHEN "island" IN ('Biscoe', 'Torgersen') THEN 'Adelie'
  ELSE 'Chinstrap'
END
{%- else -%}
{{ exceptions.raise_compiler_error('penguin_species was not exported for this adapter. Export it again, with its dialect.') }}
{%- endif -%}
{%- endmacro %}
