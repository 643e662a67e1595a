"""NYT: Freebase relations in New York Times articles (Riedel et al., 2010; Zeng et al., 2018)."""

from code4uie import Entity, Relation


class AdvisedBy(Relation, label="/business/company/advisors"):
    """The company head is advised by tail."""

    head: Entity
    tail: Entity


class FoundedBy(Relation, label="/business/company/founders"):
    """The company head was founded by tail."""

    head: Entity
    tail: Entity


class InIndustry(Relation, label="/business/company/industry"):
    """The company head is in the industry tail."""

    head: Entity
    tail: Entity


class HasShareholder(Relation, label="/business/company/major_shareholders"):
    """The company head is largely owned by tail."""

    head: Entity
    tail: Entity


class FoundedIn(Relation, label="/business/company/place_founded"):
    """The company head was founded in tail."""

    head: Entity
    tail: Entity


class ShareholderOf(Relation, label="/business/company_shareholder/major_shareholder_of"):
    """head owns much of the company tail."""

    head: Entity
    tail: Entity


class WorksFor(Relation, label="/business/person/company"):
    """The person head works for tail."""

    head: Entity
    tail: Entity


class DivisionOf(Relation, label="/location/administrative_division/country"):
    """head is a state, province or city of the country tail."""

    head: Entity
    tail: Entity


class HasDivision(Relation, label="/location/country/administrative_divisions"):
    """The country head has the state, province or city tail."""

    head: Entity
    tail: Entity


class HasCapital(Relation, label="/location/country/capital"):
    """The country head has the capital tail."""

    head: Entity
    tail: Entity


class Contains(Relation, label="/location/location/contains"):
    """The place head contains tail."""

    head: Entity
    tail: Entity


class NeighborhoodOf(Relation, label="/location/neighborhood/neighborhood_of"):
    """head is a neighborhood of tail."""

    head: Entity
    tail: Entity


class DiedIn(Relation, label="/people/deceased_person/place_of_death"):
    """head died in tail."""

    head: Entity
    tail: Entity


class EthnicGroupIn(Relation, label="/people/ethnicity/geographic_distribution"):
    """The ethnic group head lives in tail."""

    head: Entity
    tail: Entity


class EthnicityOf(Relation, label="/people/ethnicity/people"):
    """head is the ethnic group of the person tail."""

    head: Entity
    tail: Entity


class ParentOf(Relation, label="/people/person/children"):
    """head is a parent of tail."""

    head: Entity
    tail: Entity


class HasEthnicity(Relation, label="/people/person/ethnicity"):
    """The person head is of the ethnic group tail."""

    head: Entity
    tail: Entity


class CitizenOf(Relation, label="/people/person/nationality"):
    """head is a citizen of the country tail."""

    head: Entity
    tail: Entity


class LivedIn(Relation, label="/people/person/place_lived"):
    """head lives or lived in tail."""

    head: Entity
    tail: Entity


class BornIn(Relation, label="/people/person/place_of_birth"):
    """head was born in tail."""

    head: Entity
    tail: Entity


class HasProfession(Relation, label="/people/person/profession"):
    """The person head has the profession tail."""

    head: Entity
    tail: Entity


class HasReligion(Relation, label="/people/person/religion"):
    """The person head follows the religion tail."""

    head: Entity
    tail: Entity


class TeamBasedIn(Relation, label="/sports/sports_team/location"):
    """The sports team head is based in tail."""

    head: Entity
    tail: Entity


class HomeOfTeam(Relation, label="/sports/sports_team_location/teams"):
    """The place head is home to the sports team tail."""

    head: Entity
    tail: Entity
