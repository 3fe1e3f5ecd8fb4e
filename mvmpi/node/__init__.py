"""What runs on a camera: frame loop, protocols, links, wire formats, engines, clock."""
