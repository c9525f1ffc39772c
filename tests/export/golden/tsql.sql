-- The leaf, by a column of each kind
CASE
  WHEN [order] <= 9007199254740993 THEN 1
  WHEN [unit price] <= -0.25 THEN 3
  WHEN [ratio] <= 0.41e0 OR [ratio] IS NULL THEN 5
  WHEN [ratio] <= 1.7976931348623157e+308 THEN 7
  WHEN [day] <= CAST('2024-02-29' AS DATE) THEN 9
  WHEN [seen] <= CAST('2024-02-29 12:30:00' AS DATETIME2) THEN 11
  WHEN [paid] <= CAST('2024-02-29 00:00:00.000001 +00:00' AS DATETIMEOFFSET) THEN 13
  WHEN CAST(([色泽] + N'|') AS NVARCHAR(MAX)) COLLATE Latin1_General_100_BIN2 IN (N'O''Neil|', N'a\b|', N'${y}|', (N'a' + NCHAR(10) + N'b|'), N'雨|', N'a |') THEN 15
  WHEN [member] = 1 THEN 17
  ELSE 18
END

-- A SELECT with every answer
SELECT
  s.*,
  leaves.answer_1 AS prediction,
  leaves.answer_2 AS probability_no,
  leaves.answer_3 AS probability_yes,
  CASE leaves.leaf
    WHEN 1 THEN N'x <= 1.5'
    ELSE CASE
      WHEN s.[x] IS NULL THEN N'x is missing'
      ELSE N'x > 1.5'
    END
  END AS reason
FROM [Mart].[All Rows] AS s
LEFT JOIN (VALUES
  (1, N'yes', 0.4166666666666667e0, 0.5833333333333334e0),
  (2, N'no', 0.5e0, 0.5e0)) AS leaves(leaf, answer_1, answer_2, answer_3)
  ON leaves.leaf = CASE
    WHEN s.[x] <= 1.5e0 THEN 1
    ELSE 2
  END

-- A prediction that mixes the branches where x is missing
COALESCE(CASE
  WHEN [x] <= 1.5e0 THEN N'b'
  WHEN [x] > 1.5e0 THEN N'c'
  ELSE NULL
END, CASE 3 - GREATEST(CAST(ROUND(0.18181818181818182e0 * 1000000000, 0) AS BIGINT) * 3 + 2, CAST(ROUND(CASE
    WHEN [x] <= 1.5e0 THEN 0.6363636363636364e0
    WHEN [x] > 1.5e0 THEN 0.18181818181818182e0
    ELSE 0.40909090909090906e0
  END * 1000000000, 0) AS BIGINT) * 3 + 1, CAST(ROUND(CASE
    WHEN [x] <= 1.5e0 THEN 0.18181818181818182e0
    WHEN [x] > 1.5e0 THEN 0.6363636363636364e0
    ELSE 0.40909090909090906e0
  END * 1000000000, 0) AS BIGINT) * 3 + 0) % 3
  WHEN 1 THEN N'a'
  WHEN 2 THEN N'b'
  WHEN 3 THEN N'c'
END)
