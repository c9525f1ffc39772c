-- The leaf, by a column of each kind
CASE
  WHEN `order` <= 9007199254740993 THEN 1
  WHEN `unit price` <= -BIGNUMERIC '0.25' THEN 3
  WHEN `ratio` <= 0.41 OR `ratio` IS NULL OR IS_NAN(`ratio`) THEN 5
  WHEN `ratio` < CAST('inf' AS FLOAT64) THEN 7
  WHEN `day` <= DATE '2024-02-29' THEN 9
  WHEN `seen` <= '2024-02-29 12:30:00' THEN 11
  WHEN `paid` <= TIMESTAMP '2024-02-29 00:00:00.000001+00:00' THEN 13
  WHEN `色泽` IN ('O\'Neil', 'a\\b', '${y}', 'a\nb', '雨', 'a ') THEN 15
  WHEN `member` = TRUE THEN 17
  ELSE 18
END

-- A SELECT with every answer
SELECT
  s.*
  EXCEPT (sqltree_leaf),
  CASE s.sqltree_leaf
    WHEN 1 THEN 'yes'
    WHEN 2 THEN 'no'
  END AS prediction,
  CASE s.sqltree_leaf
    WHEN 1 THEN 0.4166666666666667
    WHEN 2 THEN 0.5
  END AS probability_no,
  CASE s.sqltree_leaf
    WHEN 1 THEN 0.5833333333333334
    WHEN 2 THEN 0.5
  END AS probability_yes,
  CASE s.sqltree_leaf
    WHEN 1 THEN 'x <= 1.5'
    ELSE CASE
      WHEN s.`x` IS NULL OR IS_NAN(s.`x`) THEN 'x is missing'
      ELSE 'x > 1.5'
    END
  END AS reason
FROM (
  SELECT
    s.*,
    CASE
      WHEN s.`x` <= 1.5 THEN 1
      ELSE 2
    END AS sqltree_leaf
  FROM `Mart`.`All Rows` AS s
) AS s

-- A prediction that mixes the branches where x is missing
COALESCE(CASE
  WHEN `x` <= 1.5 THEN 'b'
  WHEN `x` > 1.5 THEN 'c'
  ELSE NULL
END, CASE 3 - MOD(GREATEST(CAST(ROUND(0.18181818181818182 * 1000000000) AS INT64) * 3 + 2, CAST(ROUND(CASE
    WHEN `x` <= 1.5 THEN 0.6363636363636364
    WHEN `x` > 1.5 THEN 0.18181818181818182
    ELSE 0.40909090909090906
  END * 1000000000) AS INT64) * 3 + 1, CAST(ROUND(CASE
    WHEN `x` <= 1.5 THEN 0.18181818181818182
    WHEN `x` > 1.5 THEN 0.6363636363636364
    ELSE 0.40909090909090906
  END * 1000000000) AS INT64) * 3 + 0), 3)
  WHEN 1 THEN 'a'
  WHEN 2 THEN 'b'
  WHEN 3 THEN 'c'
END)
