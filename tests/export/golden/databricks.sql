-- The leaf, by a column of each kind
CASE
  WHEN `order` <= 9007199254740993 THEN 1
  WHEN `unit price` <= -0.25 THEN 3
  WHEN `ratio` <= 0.41e0 OR `ratio` IS NULL OR ISNAN(`ratio`) THEN 5
  WHEN `ratio` < CAST('Infinity' AS DOUBLE) THEN 7
  WHEN `day` <= DATE '2024-02-29' THEN 9
  WHEN `seen` <= TIMESTAMP_NTZ '2024-02-29 12:30:00' THEN 11
  WHEN `paid` <= TIMESTAMP '2024-02-29 00:00:00.000001+00:00' THEN 13
  WHEN `色泽` IN ('O\'Neil', 'a\\b', '\u0024{y}', 'a\nb', '雨', 'a ') THEN 15
  WHEN `member` = TRUE THEN 17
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
      WHEN s.`x` IS NULL OR ISNAN(s.`x`) THEN 'x is missing'
      ELSE 'x > 1.5'
    END
  END AS reason
FROM `Mart`.`All Rows` AS s
LEFT JOIN VALUES
  (1, 'yes', 0.4166666666666667e0, 0.5833333333333334e0),
  (2, 'no', 0.5e0, 0.5e0) AS leaves(leaf, answer_1, answer_2, answer_3)
  ON leaves.leaf = CASE
    WHEN s.`x` <= 1.5e0 THEN 1
    ELSE 2
  END

-- A prediction that mixes the branches where x is missing
COALESCE(CASE
  WHEN `x` <= 1.5e0 THEN 'b'
  WHEN `x` > 1.5e0 AND NOT ISNAN(`x`) THEN 'c'
  ELSE NULL
END, ELEMENT_AT(ARRAY('a', 'b', 'c'), CAST(3 - GREATEST(CAST(ROUND(0.18181818181818182e0 * 1000000000) AS BIGINT) * 3 + 2, CAST(ROUND(CASE TRUE
  WHEN `x` <= 1.5e0 THEN 0.6363636363636364e0
  WHEN `x` > 1.5e0 AND NOT ISNAN(`x`) THEN 0.18181818181818182e0
  ELSE 0.40909090909090906e0
END * 1000000000) AS BIGINT) * 3 + 1, CAST(ROUND(CASE TRUE
  WHEN `x` <= 1.5e0 THEN 0.18181818181818182e0
  WHEN `x` > 1.5e0 AND NOT ISNAN(`x`) THEN 0.6363636363636364e0
  ELSE 0.40909090909090906e0
END * 1000000000) AS BIGINT) * 3 + 0) % 3 AS INT)))
