"""Language models that generators and judges call, and what the calls cost."""
