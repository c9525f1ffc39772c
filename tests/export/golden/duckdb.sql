-- The leaf, by a column of each kind
CASE
  WHEN "order" <= 9007199254740993 THEN 1
  WHEN "unit price" <= -0.25 THEN 3
  WHEN "ratio" <= 0.41e0 OR "ratio" IS NULL OR ISNAN("ratio") THEN 5
  WHEN "ratio" < CAST('Infinity' AS DOUBLE) THEN 7
  WHEN "day" <= DATE '2024-02-29' THEN 9
  WHEN CAST("seen" AS TIMESTAMP) <= TIMESTAMP '2024-02-29 12:30:00' THEN 11
  WHEN "paid" <= TIMESTAMPTZ '2024-02-29 00:00:00.000001+00:00' THEN 13
  WHEN "色泽" IN ('O''Neil', 'a\b', '${y}', ('a' || CHR(10) || 'b'), '雨', 'a ') THEN 15
  WHEN "member" = TRUE THEN 17
  ELSE 18
END

-- A SELECT with every answer
SELECT
  s.*
  EXCLUDE (sqltree_leaf),
  LIST_EXTRACT(['yes', 'no'], CAST(s.sqltree_leaf AS INT)) AS prediction,
  LIST_EXTRACT([0.4166666666666667e0, 0.5e0], CAST(s.sqltree_leaf AS INT)) AS probability_no,
  LIST_EXTRACT([0.5833333333333334e0, 0.5e0], CAST(s.sqltree_leaf AS INT)) AS probability_yes,
  CASE s.sqltree_leaf
    WHEN 1 THEN 'x <= 1.5'
    ELSE CASE
      WHEN s."x" IS NULL OR ISNAN(s."x") THEN 'x is missing'
      ELSE 'x > 1.5'
    END
  END AS reason
FROM (
  SELECT
    s.*,
    CASE
      WHEN s."x" <= 1.5e0 THEN 1
      ELSE 2
    END AS sqltree_leaf
  FROM "Mart"."All Rows" AS s
) AS s

-- A prediction that mixes the branches where x is missing
COALESCE(CASE
  WHEN "x" <= 1.5e0 THEN 'b'
  WHEN "x" > 1.5e0 AND NOT ISNAN("x") THEN 'c'
  ELSE NULL
END, LIST_EXTRACT(['a', 'b', 'c'], CAST(3 - GREATEST(CAST(ROUND(0.18181818181818182e0 * 1000000000) AS BIGINT) * 3 + 2, CAST(ROUND(CASE
  WHEN "x" <= 1.5e0 THEN 0.6363636363636364e0
  WHEN "x" > 1.5e0 AND NOT ISNAN("x") THEN 0.18181818181818182e0
  ELSE 0.40909090909090906e0
END * 1000000000) AS BIGINT) * 3 + 1, CAST(ROUND(CASE
  WHEN "x" <= 1.5e0 THEN 0.18181818181818182e0
  WHEN "x" > 1.5e0 AND NOT ISNAN("x") THEN 0.6363636363636364e0
  ELSE 0.40909090909090906e0
END * 1000000000) AS BIGINT) * 3 + 0) % 3 AS INT)))
