"""A Spark pipeline: project the wines on two components, and cluster them there. Needs the `spark` extra."""

from pathlib import Path

import pandas as pd
from pyspark.ml import Pipeline
from pyspark.sql import SparkSession

from shardlearn.spark import GeneticKMeans, RegularizedPCA

spark = SparkSession.builder.getOrCreate()
wines = spark.createDataFrame(pd.read_csv(Path(__file__).with_name("wine.csv")))
measurements = [name for name in wines.columns if name != "cultivar"]
pipeline = Pipeline(
    stages=[
        RegularizedPCA(2, standardize=True, featuresCol=measurements, outputCol="plane"),
        GeneticKMeans(3, featuresCol="plane"),
    ]
)
pipeline.fit(wines).transform(wines).crosstab("cultivar", "prediction").show()
