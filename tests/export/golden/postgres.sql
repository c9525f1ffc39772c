-- The leaf, by a column of each kind
CASE
  WHEN "order" <= 9007199254740993 THEN 1
  WHEN "unit price" <= -0.25 THEN 3
  WHEN "ratio" <= 0.41::float8 OR "ratio" IS NULL OR "ratio" = CAST('NaN' AS DOUBLE PRECISION) THEN 5
  WHEN "ratio" < 'Infinity'::float8 THEN 7
  WHEN "day" <= DATE '2024-02-29' THEN 9
  WHEN "seen" <= TIMESTAMP '2024-02-29 12:30:00' THEN 11
  WHEN "paid" <= TIMESTAMPTZ '2024-02-29 00:00:00.000001+00:00' THEN 13
  WHEN CAST("色泽" AS TEXT) COLLATE "C" IN ('O''Neil', 'a\b', '${y}', ('a' || CHR(10) || 'b'), '雨', 'a ') THEN 15
  WHEN "member" = TRUE THEN 17
  ELSE 18
END

-- A SELECT with every answer
SELECT
  s.*,
  leaves.answer_1 AS prediction,
  leaves.answer_2 AS probability_no,
  leaves.answer_3 AS probability_yes,
  CASE leaves.leaf
    WHEN 1 THEN 'x <= 1.5'
    ELSE CASE
      WHEN s."x" IS NULL OR s."x" = CAST('NaN' AS DOUBLE PRECISION) THEN 'x is missing'
      ELSE 'x > 1.5'
    END
  END AS reason
FROM "mart"."All Rows" AS s
LEFT JOIN (VALUES
  (1, 'yes', 0.4166666666666667::float8, 0.5833333333333334::float8),
  (2, 'no', 0.5::float8, 0.5::float8)) AS leaves(leaf, answer_1, answer_2, answer_3)
  ON leaves.leaf = CASE
    WHEN s."x" <= 1.5::float8 THEN 1
    ELSE 2
  END

-- A prediction that mixes the branches where x is missing
COALESCE(CASE
  WHEN "x" <= 1.5::float8 THEN 'b'
  WHEN "x" > 1.5::float8 AND NOT "x" = CAST('NaN' AS DOUBLE PRECISION) THEN 'c'
  ELSE NULL
END, CASE 3 - GREATEST(CAST(ROUND(0.18181818181818182::float8 * 1000000000) AS BIGINT) * 3 + 2, CAST(ROUND(CASE
    WHEN "x" <= 1.5::float8 THEN 0.6363636363636364::float8
    WHEN "x" > 1.5::float8 AND NOT "x" = CAST('NaN' AS DOUBLE PRECISION) THEN 0.18181818181818182::float8
    ELSE 0.40909090909090906::float8
  END * 1000000000) AS BIGINT) * 3 + 1, CAST(ROUND(CASE
    WHEN "x" <= 1.5::float8 THEN 0.18181818181818182::float8
    WHEN "x" > 1.5::float8 AND NOT "x" = CAST('NaN' AS DOUBLE PRECISION) THEN 0.6363636363636364::float8
    ELSE 0.40909090909090906::float8
  END * 1000000000) AS BIGINT) * 3 + 0) % 3
  WHEN 1 THEN 'a'
  WHEN 2 THEN 'b'
  WHEN 3 THEN 'c'
END)
