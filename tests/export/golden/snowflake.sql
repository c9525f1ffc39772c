-- The leaf, by a column of each kind
CASE
  WHEN "order" <= 9007199254740993 THEN 1
  WHEN "unit price" <= -0.25 THEN 3
  WHEN "ratio" <= '0.41'::DOUBLE OR "ratio" IS NULL OR "ratio" = CAST('NaN' AS DOUBLE) THEN 5
  WHEN "ratio" < 'inf'::DOUBLE THEN 7
  WHEN "day" <= DATE '2024-02-29' THEN 9
  WHEN "seen" <= '2024-02-29 12:30:00'::TIMESTAMP_NTZ THEN 11
  WHEN "paid" <= '2024-02-29 00:00:00.000001 +00:00'::TIMESTAMP_TZ THEN 13
  WHEN "色泽" IN ('O\'Neil', 'a\\b', '${y}', 'a\nb', '雨', 'a ') THEN 15
  WHEN "member" = TRUE THEN 17
  ELSE 18
END

-- A SELECT with every answer
SELECT
  s.*
  EXCLUDE (sqltree_leaf),
  CASE s.sqltree_leaf
    WHEN 1 THEN 'yes'
    WHEN 2 THEN 'no'
  END AS prediction,
  CASE s.sqltree_leaf
    WHEN 1 THEN '0.4166666666666667'::DOUBLE
    WHEN 2 THEN '0.5'::DOUBLE
  END AS probability_no,
  CASE s.sqltree_leaf
    WHEN 1 THEN '0.5833333333333334'::DOUBLE
    WHEN 2 THEN '0.5'::DOUBLE
  END AS probability_yes,
  CASE s.sqltree_leaf
    WHEN 1 THEN 'x <= 1.5'
    ELSE CASE
      WHEN s."x" IS NULL OR s."x" = CAST('NaN' AS DOUBLE) THEN 'x is missing'
      ELSE 'x > 1.5'
    END
  END AS reason
FROM (
  SELECT
    s.*,
    CASE
      WHEN s."x" <= '1.5'::DOUBLE THEN 1
      ELSE 2
    END AS sqltree_leaf
  FROM "MART"."All Rows" AS s
) AS s

-- A prediction that mixes the branches where x is missing
COALESCE(CASE
  WHEN "x" <= '1.5'::DOUBLE THEN 'b'
  WHEN "x" > '1.5'::DOUBLE AND NOT "x" = CAST('NaN' AS DOUBLE) THEN 'c'
  ELSE NULL
END, CASE 3 - GREATEST(CAST(ROUND('0.18181818181818182'::DOUBLE * 1000000000) AS BIGINT) * 3 + 2, CAST(ROUND(CASE
    WHEN "x" <= '1.5'::DOUBLE THEN '0.6363636363636364'::DOUBLE
    WHEN "x" > '1.5'::DOUBLE AND NOT "x" = CAST('NaN' AS DOUBLE) THEN '0.18181818181818182'::DOUBLE
    ELSE '0.40909090909090906'::DOUBLE
  END * 1000000000) AS BIGINT) * 3 + 1, CAST(ROUND(CASE
    WHEN "x" <= '1.5'::DOUBLE THEN '0.18181818181818182'::DOUBLE
    WHEN "x" > '1.5'::DOUBLE AND NOT "x" = CAST('NaN' AS DOUBLE) THEN '0.6363636363636364'::DOUBLE
    ELSE '0.40909090909090906'::DOUBLE
  END * 1000000000) AS BIGINT) * 3 + 0) % 3
  WHEN 1 THEN 'a'
  WHEN 2 THEN 'b'
  WHEN 3 THEN 'c'
END)
