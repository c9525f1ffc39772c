{{ config(materialized='table') }}

SELECT * FROM read_csv('../penguins.csv')
