"""Addresses are only classified here. Nothing connects."""

from ipaddress import IPv6Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tools_app.builtins.network import is_public

BLOCKS = """0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12
192.0.0.0/24 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 224.0.0.0/3 168.63.129.16/32 ::/96 fc00::/7
fe80::/10 fec0::/10 ff00::/8 64:ff9b:1::/48 ::ffff:0:0:0/96 2001::/32 2001:db8::/32 2002::/16"""


@pytest.mark.parametrize("block", BLOCKS.split())
def test_no_form_of_an_inner_address_is_public(block):
    @given(st.ip_addresses(network=block))
    def check(address):
        forms = [address]
        if address.version == 4:
            forms += [IPv6Address(f"{prefix}{address}") for prefix in ("::ffff:", "64:ff9b::")]
        assert not any(is_public(str(form)) for form in forms)

    check()


@pytest.mark.parametrize("host", ["2130706433", "0x7f.1", "0177.0.0.1", "127.1", "fe80::1%lo", ""])
def test_other_spellings_are_not_public(host):
    assert not is_public(host)


@pytest.mark.parametrize("host", ["8.8.8.8", "172.32.0.1", "2606:4700::1", "64:ff9b::8.8.8.8"])
def test_ordinary_addresses_are_public(host):
    assert is_public(host)
