{# Written by sqltree. The next export replaces this file. #}
SELECT
  s.*,
  {{ penguin_species_prediction() }} AS prediction
FROM {{ ref('penguins') }} s
