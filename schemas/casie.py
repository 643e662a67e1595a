"""CASIE: cybersecurity events in news (Satyapanich, Ferraro and Finin, 2020)."""

from typing import Literal

from code4uie import Entity, Event, role


# CASIE labels an entity only where it is an argument of an event.
class Person(Entity):
    """A person or group of people."""


class Organization(Entity):
    """A company, agency or other body."""


class GeoPolitical(Entity, label="GPE"):
    """A country, state or city."""


class Time(Entity):
    """A date or period."""


class Money(Entity):
    """A sum of money."""


class Number(Entity):
    """A count."""


class PaymentMethod(Entity):
    """A way to pay, such as a cryptocurrency."""


class Device(Entity):
    """A computer or other hardware."""


class System(Entity):
    """An operating system, platform or network."""


class Software(Entity):
    """A program or app."""


class Website(Entity):
    """A site, page or link."""


class Version(Entity):
    """A version of a product."""


class File(Entity):
    """A file, email or message."""


class Malware(Entity):
    """Malicious software."""


class Data(Entity):
    """Information in general."""


class PersonalData(Entity, label="PII"):
    """Information about a person, such as a name or password."""


class Vulnerability(Entity):
    """A security flaw."""


class CVE(Entity):
    """A flaw's CVE identifier."""


class Patch(Entity):
    """A fix or update."""


class Capabilities(Entity):
    """A phrase for what an attacker does or could do."""


class Purpose(Entity):
    """A phrase for an attacker's goal."""


class Attack(Event, abstract=True):
    """A cyberattack."""

    attack_pattern: list[Capabilities] = role("Attack-Pattern")
    attacker: list[Person | Organization] = role("Attacker")
    damage_amount: list[Money] = role("Damage-Amount")
    place: list[GeoPolitical] = role("Place")
    time: list[Time] = role("Time")
    tool: list[Website | File | Malware] = role("Tool")
    realis: Literal["Actual", "Generic", "Other"] = "Actual"
    """Actual: it happened; Generic: said in general; Other: failed, future or possible."""


class DataBreach(Attack, label="Databreach"):
    """Data is stolen or exposed."""

    compromised_data: list[Data | PersonalData] = role("Compromised-Data")
    number_of_data: list[Number] = role("Number-of-Data")
    number_of_victim: list[Number] = role("Number-of-Victim")
    purpose: list[Purpose] = role("Purpose")
    victim: list[Person | Organization | Device | System | Software | Website] = role("Victim")


class Phishing(Attack):
    """An attacker poses as someone trusted to trick a victim."""

    purpose: list[Purpose] = role("Purpose")
    trusted_entity: list[Person | Organization | System | Software | Website | File | Data | PersonalData] = (
        role("Trusted-Entity")
    )
    victim: list[Person | Organization] = role("Victim")


class Ransom(Attack):
    """An attacker locks data or systems and demands payment."""

    payment_method: list[PaymentMethod] = role("Payment-Method")
    price: list[Money] = role("Price")
    victim: list[Person | Organization | Device | System | Software | Website] = role("Victim")


class VulnerabilityRelated(Event, label="Vulnerability-related", abstract=True):
    """News of a security flaw."""

    cve: list[CVE] = role("CVE")
    time: list[Time] = role("Time")
    vulnerability: list[Vulnerability] = role("Vulnerability")
    vulnerable_system: list[Device | System | Software | Website] = role("Vulnerable_System")
    vulnerable_system_version: list[Version] = role("Vulnerable_System_Version")
    realis: Literal["Actual", "Generic", "Other"] = "Actual"
    """Actual: it happened; Generic: said in general; Other: failed, future or possible."""


class DiscoverVulnerability(VulnerabilityRelated):
    """A security flaw is found or disclosed."""

    capabilities: list[Capabilities] = role("Capabilities")
    discoverer: list[Person | Organization] = role("Discoverer")
    supported_platform: list[Device | System | Software] = role("Supported_Platform")
    vulnerable_system_owner: list[Person | Organization] = role("Vulnerable_System_Owner")


class PatchVulnerability(VulnerabilityRelated):
    """A security flaw is fixed."""

    issues_addressed: list[Capabilities] = role("Issues-Addressed")
    patch: list[Patch] = role("Patch")
    patch_number: list[Version] = role("Patch-Number")
    releaser: list[Person | Organization] = role("Releaser")
    supported_platform: list[Device | System | Software | Website] = role("Supported_Platform")
