"""ACE 2005: entities, relations and events, less time and value roles (Walker et al., 2006)."""

from code4uie import Entity, Event, Relation, role


class Person(Entity, label="PER"):
    """A person or group of people, by name, noun or pronoun."""


class Organization(Entity, label="ORG"):
    """A company, agency, team or other organized body."""


class GeoPolitical(Entity, label="GPE"):
    """A country, state or city, as land, government or people."""


class Location(Entity, label="LOC"):
    """An area or natural feature with no government of its own."""


class Facility(Entity, label="FAC"):
    """A building, road or other built structure."""


class Vehicle(Entity, label="VEH"):
    """A means of transport."""


class Weapon(Entity, label="WEA"):
    """A device or substance used to do harm."""


Actor = Person | Organization | GeoPolitical
Place = GeoPolitical | Location | Facility


class Physical(Relation, label="PHYS"):
    """head is at or near tail."""

    head: Entity
    tail: Entity


class PartWhole(Relation, label="PART-WHOLE"):
    """head is a part or subsidiary of tail."""

    head: Entity
    tail: Entity


class PersonalSocial(Relation, label="PER-SOC"):
    """head and tail are relatives, friends or associates."""

    head: Person | Organization
    tail: Person | Organization


class OrganizationAffiliation(Relation, label="ORG-AFF"):
    """head works for, belongs to, founded or owns the organization tail."""

    head: Actor | Facility
    tail: Actor | Facility


class AgentArtifact(Relation, label="ART"):
    """head owns, uses or makes the artifact tail."""

    head: Actor
    tail: Facility | Vehicle | Weapon


class GeneralAffiliation(Relation, label="GEN-AFF"):
    """tail is the home, origin, ethnicity or religion of head."""

    head: Actor | Location | Facility
    tail: Actor | Location | Facility


class Life(Event, abstract=True):
    """Birth, marriage, divorce, injury or death."""

    place: list[Place] = role("Place")


class BeBorn(Life, label="Be-Born"):
    """Someone is born."""

    person: list[Person] = role("Person")


class Marry(Life):
    """People get married."""

    person: list[Person] = role("Person")


class Divorce(Life):
    """A marriage is legally ended."""

    person: list[Person] = role("Person")


class Injure(Life):
    """Someone is physically hurt."""

    agent: list[Actor] = role("Agent")
    instrument: list[Vehicle | Weapon] = role("Instrument")
    victim: list[Person] = role("Victim")


class Die(Life):
    """Someone dies or is killed."""

    agent: list[Actor] = role("Agent")
    instrument: list[Vehicle | Weapon] = role("Instrument")
    person: list[Person] = role("Person")
    victim: list[Person] = role("Victim")


class Movement(Event, abstract=True):
    """A change of place."""


class Transport(Movement):
    """A person or thing (the artifact) travels or is moved."""

    agent: list[Actor] = role("Agent")
    artifact: list[Person | Organization | Facility | Vehicle | Weapon] = role("Artifact")
    destination: list[Place] = role("Destination")
    origin: list[Place] = role("Origin")
    vehicle: list[Vehicle] = role("Vehicle")


class Transaction(Event, abstract=True):
    """Goods or money change hands."""

    beneficiary: list[Actor] = role("Beneficiary")
    place: list[Place] = role("Place")


class TransferOwnership(Transaction, label="Transfer-Ownership"):
    """Something is bought, sold, given or taken."""

    artifact: list[Person | Organization | Facility | Vehicle | Weapon] = role("Artifact")
    buyer: list[Actor] = role("Buyer")
    seller: list[Actor] = role("Seller")


class TransferMoney(Transaction, label="Transfer-Money"):
    """Money is given or lent, other than in a purchase."""

    giver: list[Actor] = role("Giver")
    recipient: list[Actor] = role("Recipient")


class Business(Event, abstract=True):
    """An organization starts, merges, fails or ends."""

    org: list[Person | Organization] = role("Org")


class StartOrganization(Business, label="Start-Org"):
    """An organization is founded."""

    agent: list[Actor] = role("Agent")
    place: list[Place] = role("Place")


class MergeOrganization(Business, label="Merge-Org"):
    """Organizations combine into one."""


class DeclareBankruptcy(Business, label="Declare-Bankruptcy"):
    """An organization or person goes bankrupt."""

    place: list[Place] = role("Place")


class EndOrganization(Business, label="End-Org"):
    """An organization ceases to exist."""

    place: list[Place] = role("Place")


class Conflict(Event, abstract=True):
    """Violence or protest."""

    place: list[Place] = role("Place")


class Attack(Conflict):
    """A violent act, such as a war, bombing or shooting."""

    attacker: list[Actor] = role("Attacker")
    instrument: list[Vehicle | Weapon] = role("Instrument")
    target: list[Person | Organization | Location | Facility | Vehicle | Weapon] = role("Target")
    victim: list[Person] = role("Victim")


class Demonstrate(Conflict):
    """People gather to protest, strike or riot."""

    entity: list[Actor] = role("Entity")


class Contact(Event, abstract=True):
    """People communicate."""

    entity: list[Actor] = role("Entity")
    place: list[Place] = role("Place")


class Meet(Contact):
    """People meet face to face."""


class PhoneWrite(Contact, label="Phone-Write"):
    """People communicate from afar, by phone or in writing."""


class Personnel(Event, abstract=True):
    """A change of job or office."""

    person: list[Person] = role("Person")


class StartPosition(Personnel, label="Start-Position"):
    """A person starts working for the entity."""

    entity: list[Actor] = role("Entity")
    place: list[Place] = role("Place")


class EndPosition(Personnel, label="End-Position"):
    """A person stops working for the entity."""

    entity: list[Actor] = role("Entity")
    place: list[Place] = role("Place")


class Nominate(Personnel):
    """A person is put forward for a post."""

    agent: list[Actor] = role("Agent")


class Elect(Personnel):
    """A person wins a vote for a post."""

    entity: list[Actor] = role("Entity")
    place: list[Place] = role("Place")


class Justice(Event, abstract=True):
    """An act of the police or the courts."""


class ArrestJail(Justice, label="Arrest-Jail"):
    """Someone is arrested or imprisoned."""

    agent: list[Actor] = role("Agent")
    person: list[Person] = role("Person")
    place: list[Place] = role("Place")


class ReleaseParole(Justice, label="Release-Parole"):
    """Someone is freed from custody."""

    entity: list[Actor] = role("Entity")
    person: list[Person] = role("Person")
    place: list[Place] = role("Place")


class TrialHearing(Justice, label="Trial-Hearing"):
    """A court hears a case."""

    adjudicator: list[Actor] = role("Adjudicator")
    defendant: list[Actor] = role("Defendant")
    place: list[Place] = role("Place")
    prosecutor: list[Actor] = role("Prosecutor")


class ChargeIndict(Justice, label="Charge-Indict"):
    """Someone is formally accused of a crime."""

    adjudicator: list[Actor] = role("Adjudicator")
    defendant: list[Actor] = role("Defendant")
    place: list[Place] = role("Place")
    prosecutor: list[Actor] = role("Prosecutor")


class Sue(Justice):
    """A lawsuit is brought."""

    adjudicator: list[Actor] = role("Adjudicator")
    defendant: list[Actor] = role("Defendant")
    place: list[Place] = role("Place")
    plaintiff: list[Actor] = role("Plaintiff")


class Convict(Justice):
    """A defendant is found guilty."""

    adjudicator: list[Actor] = role("Adjudicator")
    defendant: list[Actor] = role("Defendant")
    place: list[Place] = role("Place")


class Sentence(Justice):
    """A court sets a punishment."""

    adjudicator: list[Actor] = role("Adjudicator")
    defendant: list[Actor] = role("Defendant")
    place: list[Place] = role("Place")


class Fine(Justice):
    """The entity is ordered to pay a penalty."""

    adjudicator: list[Actor] = role("Adjudicator")
    entity: list[Actor] = role("Entity")
    place: list[Place] = role("Place")


class Execute(Justice):
    """The state puts someone to death."""

    agent: list[Actor] = role("Agent")
    person: list[Person] = role("Person")
    place: list[Place] = role("Place")


class Extradite(Justice):
    """Someone is sent to another jurisdiction to face justice."""

    agent: list[Actor] = role("Agent")
    destination: list[Place] = role("Destination")
    origin: list[Place] = role("Origin")
    person: list[Person] = role("Person")


class Acquit(Justice):
    """A defendant is found not guilty."""

    adjudicator: list[Actor] = role("Adjudicator")
    defendant: list[Actor] = role("Defendant")


class Appeal(Justice):
    """A ruling is taken to a higher court."""

    adjudicator: list[Actor] = role("Adjudicator")
    place: list[Place] = role("Place")
    plaintiff: list[Actor] = role("Plaintiff")


class Pardon(Justice):
    """An authority lifts a sentence."""

    adjudicator: list[Actor] = role("Adjudicator")
    defendant: list[Actor] = role("Defendant")
    place: list[Place] = role("Place")
