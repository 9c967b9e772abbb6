"""The EDSR paper's five tables, known by their published file names, in the order in which it learns them.

Each has its label last. Listed here is only what the cells themselves do not show.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class KnownTable:
    title: str
    kinds: dict[str, str] = field(default_factory=dict)
    names: list[str] | None = None
    """For a file with no header."""


_ADULT_COLUMNS = (
    "age workclass fnlwgt education education-num marital-status occupation relationship race sex capital-gain "
    "capital-loss hours-per-week native-country income"
)

PAPER_TABLES = {
    "wa_fn-usec_-telco-customer-churn.csv": KnownTable("Telco churn"),
    "bank-full.csv": KnownTable("Bank marketing"),
    "adult.data": KnownTable("Adult income", names=_ADULT_COLUMNS.split()),
    "online_shoppers_intention.csv": KnownTable(
        "Online shoppers", dict.fromkeys(["OperatingSystems", "Browser", "Region", "TrafficType"], "category")
    ),
    "churn_modelling.csv": KnownTable("Bank churn", dict.fromkeys(["RowNumber", "CustomerId", "Surname"], "ignored")),
}
