"""Compare event rates between hospitals, wards or sites, with a hierarchical model that allows for outliers.

Examples:
  clinbayes rates hospitals.csv --benchmark 0.1
  clinbayes rates wards.csv --column exposure=bed_days --per 1000 --covariate specialty
"""

from clinbayes.cli.arguments import add_cross_check, add_file, finish, number
from clinbayes.cli.parser import Parser


def configure(parser: Parser) -> None:
    add_file(parser, "unit, events, and total or exposure")
    add = parser.add_argument
    add("--covariate", dest="covariates", action="append", metavar="COLUMN", help="a column to adjust for; repeats")
    add("--benchmark", type=number, help="the rate to compare units with: 0.1 for 10%% (default: the typical rate)")
    add("--per", type=number, help="give rates, and read the benchmark, per this much exposure")
    add = parser.add_argument_group("priors, on the scale of log odds or log rates").add_argument
    add("--mu-prior", metavar="PRIOR", help="the units' mean (default: normal about the pooled rate, sd 2.5)")
    add("--sigma-prior", metavar="PRIOR", help="their sd (default: 'halfnormal(scale=1)')")
    add("--coefficient-prior", metavar="PRIOR", help="per category or sd (default: 'normal(mean=0, sd=1.5)')")
    add = parser.add_argument_group("outliers").add_argument
    add("--population", choices=["mixture", "normal"], help="'normal' allows for no outliers (default: mixture)")
    add("--outlier-share", type=number, metavar="SHARE", help="their prior share (default: 0.01); 0.5 gives EXNEX")
    add("--outlier-prior", metavar="PRIOR", help="an outlier's own prior (default: normal about the pooled rate, sd 2)")
    add_cross_check(parser)
    finish(parser, "rates")
