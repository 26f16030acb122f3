"""A team's ADRs, backlog and standards, kept in a knowledge base."""
