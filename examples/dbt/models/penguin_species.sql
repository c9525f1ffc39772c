{# Written by sqltree. The next export replaces this file. #}
{{ penguin_species_scores(ref('penguins')) }}
