resource "hcloud_network" "swarm" {
  name     = var.name
  ip_range = var.subnet
}

resource "hcloud_network_subnet" "swarm" {
  network_id   = hcloud_network.swarm.id
  type         = "cloud"
  network_zone = var.network_zone
  ip_range     = var.subnet
}

# It filters the public side only, and drops whatever no rule names, such as Swarm's ports.
# Servers attach themselves, because `apply_to` would change with each replacement.
resource "hcloud_firewall" "swarm" {
  name = var.name

  rule {
    direction  = "in"
    protocol   = "tcp"
    port       = "22"
    source_ips = var.ssh_sources
  }
  dynamic "rule" {
    for_each = var.public_tcp_ports
    content {
      direction  = "in"
      protocol   = "tcp"
      port       = tostring(rule.value)
      source_ips = ["0.0.0.0/0"]
    }
  }
}
